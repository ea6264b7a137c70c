package pipeline

// MetadataSource is a stage that knows values for metadata labels such as "kubernetes/namespace". It is asked only
// when a label is wanted. It goes by q.Asked, and records in q.Reuse what the value depends on, as for an answer.
type MetadataSource interface {
	Metadata(q *Query, label string) (value string, ok bool)
}

// Metadata returns the value of a label. There is none unless the server block has the metadata directive.
func (q *Query) Metadata(label string) (value string, ok bool) {
	if q.Site.Metadata == nil {
		return "", false
	}
	if value, ok := q.metadata[label]; ok {
		return value, true
	}
	return q.Site.Metadata.Metadata(q, label)
}

// SetMetadata gives a label a value for the rest of the query.
func (q *Query) SetMetadata(label, value string) {
	if q.Site.Metadata == nil {
		return
	}
	if q.metadata == nil {
		q.metadata = map[string]string{}
	}
	q.metadata[label] = value
}
