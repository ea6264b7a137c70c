// Package statefile keeps files that must be whole or absent, whenever the process or the machine stops.
//
// A file is a line of text, the content, and a CRC-32C of both:
//
//	keeldns-state NAME VERSION SAVED\n
//	CONTENT
//	4 bytes, big-endian
package statefile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Format says what a file holds. Name is one word.
type Format struct {
	Name    string
	Version uint32
}

// The ways in which a file that can be read is still of no use.
var (
	ErrDamaged = errors.New("is damaged")
	ErrForeign = errors.New("holds something else")
	ErrVersion = errors.New("has another version")
)

const (
	magic        = "keeldns-state"
	headerLayout = magic + " %s %d %s\n"
	maxHeader    = 256
	tempMark     = ".tmp-"
)

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Write replaces the file in one step, and creates its folder if need be. On failure the old file stays.
func Write(path string, format Format, write func(io.Writer) error) error {
	folder, prefix := filepath.Dir(path), "."+filepath.Base(path)+tempMark
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	removeLeftovers(folder, prefix)
	temp, err := os.CreateTemp(folder, prefix)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(temp, format, write), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	return syncFolder(folder)
}

// removeLeftovers deletes what a killed writer left. If it hits another process's write in progress, that write
// fails at its rename, which is better than two writers sharing one temporary file.
func removeLeftovers(folder, prefix string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

func fill(file *os.File, format Format, write func(io.Writer) error) error {
	sum := newChecksum()
	buffered := bufio.NewWriterSize(io.MultiWriter(file, sum), 64<<10)
	fmt.Fprintf(buffered, headerLayout, format.Name, format.Version, time.Now().UTC().Format(time.RFC3339Nano))
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	if err := binary.Write(file, binary.BigEndian, sum.Sum32()); err != nil {
		return err
	}
	return file.Sync()
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	_ = folder.Sync() // Not every file system can, and the file is whole either way.
	return nil
}

// Read checks the file and then hands its content to read. It returns when the file was written.
func Read(path string, format Format, read func(io.Reader) error) (saved time.Time, err error) {
	file, err := os.Open(path)
	if err != nil {
		return saved, err
	}
	defer file.Close()
	content, saved, err := verify(file, format)
	if err != nil {
		return saved, fmt.Errorf("%s %w", path, err)
	}
	if err := read(content); err != nil {
		return saved, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

func verify(file *os.File, want Format) (content io.Reader, saved time.Time, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, saved, fmt.Errorf("cannot be read: %w", err)
	}
	start := make([]byte, maxHeader)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, saved, fmt.Errorf("cannot be read: %w", err)
	}
	header, _, whole := strings.Cut(string(start[:n]), "\n")
	if !strings.HasPrefix(header, magic) && !strings.HasPrefix(magic, string(start[:n])) {
		return nil, saved, fmt.Errorf("%w: it is not a keeldns state file", ErrForeign)
	}
	from, to := int64(len(header)+1), info.Size()-crc32.Size
	if !whole || to < from {
		return nil, saved, fmt.Errorf("%w: it is cut short", ErrDamaged)
	}

	sum, stored := newChecksum(), uint32(0)
	_, err = io.CopyN(sum, file, to)
	if err = errors.Join(err, binary.Read(file, binary.BigEndian, &stored)); err != nil {
		return nil, saved, fmt.Errorf("cannot be read: %w", err)
	}
	if stored != sum.Sum32() {
		return nil, saved, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}

	var (
		found Format
		stamp string
	)
	if _, err = fmt.Sscanf(header+"\n", headerLayout, &found.Name, &found.Version, &stamp); err == nil {
		saved, err = time.Parse(time.RFC3339Nano, stamp)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("%w: its first line is malformed", ErrDamaged)
	case found.Name != want.Name:
		err = fmt.Errorf("%w: %q, not %q", ErrForeign, found.Name, want.Name)
	case found.Version > want.Version:
		err = fmt.Errorf("%w: a newer keeldns wrote version %d, and this one reads %d", ErrVersion, found.Version, want.Version)
	case found.Version < want.Version:
		err = fmt.Errorf("%w: an older keeldns wrote version %d, and this one reads %d", ErrVersion, found.Version, want.Version)
	}
	return io.NewSectionReader(file, from, to-from), saved, err
}

// SetAside renames a file that is of no use, so that someone can look at it. It replaces the last one set aside.
func SetAside(path string) (newPath string, err error) {
	newPath = path + ".rejected"
	return newPath, os.Rename(path, newPath)
}
