package doctor

import "slices"

// Report is the verdict on a cluster.
type Report struct {
	// OK says that every check was made or skipped, and found nothing.
	OK bool `json:"ok"`
	// Cluster is the API server's address.
	Cluster string `json:"cluster"`
	// Servers are the programs and versions that the pods say they run.
	Servers []string `json:"servers"`
	Checks  []Result `json:"checks"`
}

// Has says whether any check has a status.
func (r Report) Has(status Status) bool {
	return slices.ContainsFunc(r.Checks, func(result Result) bool { return result.Status == status })
}

// Status is how a check ended.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	// Failed has findings. It may have gaps too.
	Failed Status = "failed"
	// Incomplete has gaps, and no finding in the rest.
	Incomplete Status = "incomplete"
	Skipped    Status = "skipped"
)

// Result is one check's.
type Result struct {
	Check  Check  `json:"check"`
	Status Status `json:"status"`
	// Summary says what a check that passed has looked at.
	Summary   string    `json:"summary,omitempty"`
	Findings  []Finding `json:"findings,omitempty"`
	Unchecked []Gap     `json:"unchecked,omitempty"`
}

func (r *Result) settle() {
	switch {
	case len(r.Findings) > 0:
		r.Status, r.Summary = Failed, ""
	case len(r.Unchecked) > 0:
		r.Status, r.Summary = Incomplete, ""
	default:
		r.Status = Passed
	}
}

// Severity is how soon a finding hurts.
type Severity string

const (
	// Error is for what fails now, or will at the next restart or drain.
	Error Severity = "error"
	// Warning is for what takes one more mishap.
	Warning Severity = "warning"
)

func errorIf(broken bool) Severity {
	if broken {
		return Error
	}
	return Warning
}

// Finding is a fault.
type Finding struct {
	Severity Severity `json:"severity"`
	// Objects are each KIND NAME or KIND NAMESPACE/NAME.
	Objects []string `json:"objects"`
	Problem string   `json:"problem"`
	// Evidence is lines of a Corefile or a log, or answers.
	Evidence []string `json:"evidence,omitempty"`
	Fix      Fix      `json:"fix"`
}

// Fix is the way out.
type Fix struct {
	Advice string `json:"advice"`
	// Commands are for a shell such as bash or zsh.
	Commands []string `json:"commands"`
}

// Gap is something that could not be checked.
type Gap struct {
	Objects []string `json:"objects"`
	Reason  string   `json:"reason"`
}
