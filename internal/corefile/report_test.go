package corefile

import (
	"strings"
	"testing"
)

func TestErrLeavesOutWarningsAndSortsByLine(t *testing.T) {
	report := new(Report)
	if report.Warnf(Pos{"F", 1}, "w"); report.Failed() || report.Err() != nil {
		t.Fatalf("a warning failed the report: %v", report.Err())
	}
	report.Errorf(Pos{"F", 10}, "b")
	report.Errorf(Pos{"F", 9}, "a").Hint("fix")
	report.Errorf(Pos{File: "F"}, "whole")
	if got, want := report.Err().Error(), "F: whole\nF:9: a; fix\nF:10: b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRepeatsAndWarningsDoNotCrowdOutErrors(t *testing.T) {
	report := new(Report)
	for line := range 1000 {
		report.Errorf(Pos{"F", 1}, "again")
		report.Warnf(Pos{"F", line}, "warning")
	}
	report.Errorf(Pos{"F", 2}, "other")
	if got, want := report.Err().Error(), "F:1: again\nF:2: other"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReportIsBounded(t *testing.T) {
	report := new(Report)
	for line := range 1000 {
		report.Errorf(Pos{"F", line}, "%s is wrong", strings.Repeat("é", 5000))
	}
	all := report.Problems()
	if cause := all[0].Cause; len(all) != MaxProblems || !report.Full() || len(cause) > 1000 || !strings.HasSuffix(cause, "é is wrong") {
		t.Errorf("%d problems, the first of which is %q", len(all), cause)
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{"rewrtie": "rewrite", "LOG": "log", "lgo": "log", "froward": "forward", "vcluster": ""} {
		if got := Nearest(word, []string{"forward", "log", "rewrite"}); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
