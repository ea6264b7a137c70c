package apiserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/keeldns/keeldns/internal/cluster/manifest"
)

// jsonDecoder is for custom resources, which have no protobuf form, and for servers and proxies that speak no other.
type jsonDecoder struct {
	*json.Decoder
	allowance *io.LimitedReader
}

func newJSONDecoder(r io.Reader) *jsonDecoder {
	allowance := &io.LimitedReader{R: r, N: maxObject}
	return &jsonDecoder{json.NewDecoder(allowance), allowance}
}

func (d *jsonDecoder) value(into any) error {
	d.allowance.N = maxObject
	err := d.Decode(into)
	if err != nil && d.allowance.N == 0 {
		return errTooLarge
	}
	return err
}

func (d *jsonDecoder) event(into *item) (string, error) {
	var event struct {
		Type   string
		Object json.RawMessage
	}
	if err := d.value(&event); err != nil {
		return "", err
	}
	if event.Type == failed {
		return "", jsonStatus(event.Object)
	}
	return event.Type, into.fromJSON(event.Object)
}

func (d *jsonDecoder) list(into *item, each func()) (p page, err error) {
	err = d.within('{', func() error {
		key, err := d.Token()
		switch {
		case err != nil:
			return err
		case key == "metadata":
			return d.value(&p)
		case key != "items":
			return d.value(new(json.RawMessage))
		}
		return d.within('[', func() error {
			var raw json.RawMessage
			err := d.value(&raw)
			if err == nil {
				if err = into.fromJSON(raw); err == nil {
					each()
				}
			}
			return err
		})
	})
	d.More() // Reading to the end keeps the connection open.
	return p, err
}

// within calls member for each one in an object or array. A null has none.
func (d *jsonDecoder) within(opening json.Delim, member func() error) error {
	token, err := d.Token()
	if err != nil || token == nil {
		return err
	}
	if token != opening {
		return fmt.Errorf("%w: expected %s", errMalformed, opening)
	}
	for d.More() {
		if err := member(); err != nil {
			return err
		}
	}
	_, err = d.Token()
	return err
}

func (it *item) fromJSON(raw []byte) error {
	var m manifest.Manifest
	// One odd value, which a custom resource may well have, must not hold up the whole view. It is left out.
	if err := json.Unmarshal(raw, &m); err != nil {
		if _, odd := errors.AsType[*json.UnmarshalTypeError](err); !odd {
			return err
		}
	}
	it.reset()
	_ = m.Convert(&it.Object)
	it.version, it.triggered = m.Metadata.ResourceVersion, m.Metadata.Annotations[triggerAnnotation]
	it.endsList = m.Metadata.Annotations[listEndAnnotation] == "true"
	return nil
}

func jsonStatus(text []byte) *statusError {
	status := new(statusError)
	if json.Unmarshal(text, status) != nil {
		status.Message = string(text) // A proxy's own words.
	}
	return status
}
