package placement

// Walk is the way from one Deployment to another, a replica at a time. Its next step follows from what is there, so it
// goes on after a restart, and can turn round anywhere.
type Walk struct {
	// To and From are the replicas that the two have been asked for.
	To, From int32
	// ToFull is the number that To is to end with, and FromFull the one that From began with.
	ToFull, FromFull int32
	// ToAnswering have given the right answer. FromReady get clients' queries.
	ToAnswering, FromReady int32
	// Blocked says that the scheduler has no node for a replica of To.
	Blocked bool
}

// Next gives the replicas to ask for now. A new one comes before an old one goes, unless it needs the old one's node.
func (w Walk) Next() (to, from int32) {
	// Each new replica takes the place of one old one, and the last takes the place of all that are left.
	room := max(w.FromFull-w.To, 0)
	switch settled := w.ToAnswering >= w.To; {
	case w.From == 0 || w.FromReady == 0:
		return w.ToFull, 0
	case w.To == 0:
		return 1, w.From
	case settled && (w.From > room || w.To >= w.ToFull):
		return w.To, w.From - 1
	case settled:
		return w.To + 1, w.From
	case w.Blocked && w.From > room && (w.From > 1 || w.ToAnswering > 0):
		return w.To, w.From - 1
	}
	return w.To, w.From
}
