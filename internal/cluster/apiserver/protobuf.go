package apiserver

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	errMalformed = errors.New("the API server's answer is malformed")
	errTooLarge  = errors.New("an object is larger than the limit of 16 MiB")
)

// envelopeMagic comes before a runtime.Unknown message, whose field envelopeRaw holds the object.
const (
	envelopeMagic = "k8s\x00"
	envelopeRaw   = 2
)

// protobufDecoder reads every object into the same buffer, so that a list of any length makes no garbage.
type protobufDecoder struct {
	source *bufio.Reader
	buffer []byte
	offset uint64 // Into a list.
	parser
}

func newProtobufDecoder(r io.Reader) *protobufDecoder {
	return &protobufDecoder{source: bufio.NewReaderSize(r, 16<<10)}
}

func (d *protobufDecoder) take(size uint64) ([]byte, error) {
	if size > maxObject {
		return nil, errTooLarge
	}
	d.buffer, d.offset = slices.Grow(d.buffer[:0], int(size))[:size], d.offset+size
	_, err := io.ReadFull(d.source, d.buffer)
	return d.buffer, unexpected(err)
}

// unexpected keeps a cut in the middle of something from passing for the end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (d *protobufDecoder) event(into *item) (eventType string, err error) {
	if _, err := d.source.Peek(1); err != nil {
		return "", err
	}
	frame, err := d.take(4)
	if err == nil {
		frame, err = d.take(uint64(binary.BigEndian.Uint32(frame)))
	}
	if err != nil {
		return "", err
	}
	event := d.message(frame) // A WatchEvent: the type, and a RawExtension.
	eventType, wrapped := event.textOf(1), event.child(2).child(1).rest
	if eventType == failed {
		return "", protobufStatus(wrapped)
	}
	into.fromProtobuf(d.unwrap(wrapped))
	return eventType, d.err
}

func (d *protobufDecoder) list(into *item, each func()) (found page, err error) {
	if magic, err := d.take(uint64(len(envelopeMagic))); err != nil || string(magic) != envelopeMagic {
		return found, errors.Join(errMalformed, err)
	}
	number, size, err := d.header()
	for err == nil && number != envelopeRaw {
		if _, err = d.take(size); err == nil {
			number, size, err = d.header()
		}
	}
	for end := d.offset + size; err == nil && d.offset < end; {
		var field []byte
		if number, size, err = d.header(); err == nil {
			field, err = d.take(size)
		}
		switch m := d.message(field); {
		case err != nil:
			return found, err
		case number == 1: // The ListMeta.
			found = page{strings.Clone(m.textOf(2)), strings.Clone(m.textOf(3))}
		case number == 2:
			if into.fromProtobuf(m); d.err == nil {
				each()
			}
		}
		err = d.err
	}
	if err == nil {
		_, _ = d.source.Discard(64) // The envelope's last fields. Reading to the end keeps the connection open.
	}
	return found, err
}

// header reads the start of a field of a list or its envelope, all of which have a length.
func (d *protobufDecoder) header() (number protowire.Number, size uint64, err error) {
	tag, err := binary.ReadUvarint(d.source)
	if err == nil {
		size, err = binary.ReadUvarint(d.source)
	}
	d.offset += uint64(protowire.SizeVarint(tag) + protowire.SizeVarint(size))
	number, wireType := protowire.DecodeTag(tag)
	if err == nil && wireType != protowire.BytesType {
		err = errMalformed
	}
	return number, size, unexpected(err)
}

func protobufStatus(wrapped []byte) *statusError {
	var p parser
	status := p.unwrap(wrapped)
	return &statusError{Code: int(status.find(6).varint), Message: strings.Clone(status.textOf(3))}
}

// parser remembers whether any of its messages was malformed, so that their readers need no error paths.
type parser struct{ err error }

func (p *parser) message(data []byte) message { return message{p, data} }

func (p *parser) unwrap(wrapped []byte) message {
	envelope, ok := bytes.CutPrefix(wrapped, []byte(envelopeMagic))
	if !ok {
		p.err = errMalformed
	}
	return p.message(envelope).child(envelopeRaw)
}

// message is what is left of a protobuf message.
type message struct {
	parser *parser
	rest   []byte
}

// field is a field of a message. Unless it is of the type that its reader expects, it reads as empty.
type field struct {
	message
	number protowire.Number
	varint uint64
}

// text shares the decoder's buffer.
func (f *field) text() string { return unsafe.String(unsafe.SliceData(f.rest), len(f.rest)) }

// next reads the next field, if there is one.
func (m *message) next(f *field) bool {
	if len(m.rest) == 0 {
		return false
	}
	number, wireType, size := protowire.ConsumeTag(m.rest)
	*f = field{message: message{parser: m.parser}, number: number}
	if size > 0 {
		switch m.rest = m.rest[size:]; wireType {
		case protowire.BytesType:
			f.rest, size = protowire.ConsumeBytes(m.rest)
		case protowire.VarintType:
			f.varint, size = protowire.ConsumeVarint(m.rest)
		default:
			size = protowire.ConsumeFieldValue(number, wireType, m.rest)
		}
	}
	if size < 0 {
		m.parser.err, m.rest = errMalformed, nil
		return false
	}
	m.rest = m.rest[size:]
	return true
}

// find returns the first field with a number. If there is none, its number is zero.
func (m message) find(number protowire.Number) (f field) {
	for m.next(&f) {
		if f.number == number {
			return f
		}
	}
	return field{message: message{parser: m.parser}}
}

func (m message) child(number protowire.Number) message { return m.find(number).message }

func (m message) textOf(number protowire.Number) string {
	f := m.find(number)
	return f.text()
}
