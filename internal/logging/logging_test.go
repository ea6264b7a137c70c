package logging_test

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/logging"
)

func TestTextStaysOnItsLine(t *testing.T) {
	reader, writer := io.Pipe()
	output := logging.NewOutput(writer)
	output.Logger().Debugf("unseen")
	output.Logger().Plugin("hosts").Errorf("bad name %s", "é\n[INFO] \x1b[2J\u202e")
	got, _ := bufio.NewReader(reader).ReadString('\n')
	if want := `[ERROR] plugin/hosts: bad name é\n[INFO] \x1b[2J\u202e` + "\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAStalledReaderCostsLinesAndNotTime(t *testing.T) {
	reader, writer := io.Pipe()
	output := logging.NewOutput(writer)
	const lines = 50000
	for range lines {
		output.Logger().Line(logging.Info, []byte(strings.Repeat("x", 100)))
	}
	read, scanner := 0, bufio.NewScanner(reader)
	for told := false; read+int(output.Dropped()) < lines || !told; {
		if !scanner.Scan() {
			t.Fatal(scanner.Err())
		} else if strings.HasPrefix(scanner.Text(), "[WARNING] Dropped ") {
			told = true
		} else {
			read++
		}
	}
	if read > lines/2 {
		t.Errorf("%d lines were kept for a reader that had stalled", read)
	}
}
