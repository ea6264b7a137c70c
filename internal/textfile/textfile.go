// Package textfile reads files that people edit, and notices when they change.
package textfile

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text as Decode does.
func Read(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	if info, err := file.Stat(); err == nil {
		text.Grow(int(min(info.Size(), int64(limit)+1)))
	}
	return decode(&text, file, path, limit)
}

// Decode returns text as UTF-8 with LF line ends and no byte order mark. It refuses more than limit bytes.
// The name is for errors.
func Decode(r io.Reader, name string, limit int) (string, error) {
	return decode(new(strings.Builder), r, name, limit)
}

func decode(text *strings.Builder, r io.Reader, name string, limit int) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	if _, err := io.Copy(text, io.LimitReader(decoded, int64(limit)+1)); err != nil {
		return "", err
	}
	if text.Len() > limit {
		return "", fmt.Errorf("%s is larger than the limit of %s", name, size(limit))
	}
	return strings.ReplaceAll(strings.ReplaceAll(text.String(), "\r\n", "\n"), "\r", "\n"), nil
}

func size(bytes int) string {
	if bytes%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

// Digest tells one content from another.
type Digest [sha256.Size]byte

// DigestOf returns that of the texts, end to end.
func DigestOf(texts ...string) (digest Digest) {
	sum, chunk := sha256.New(), make([]byte, 4<<10) // A large text is not copied whole.
	for _, text := range texts {
		for text != "" {
			n := copy(chunk, text)
			sum.Write(chunk[:n])
			text = text[n:]
		}
	}
	sum.Sum(digest[:0])
	return digest
}

// Stamp tells one state of a file from another. Take it before reading the file.
type Stamp struct{ info os.FileInfo }

// StampOf returns the present state of a file, which may be missing.
func StampOf(path string) Stamp {
	info, _ := os.Stat(path)
	return Stamp{info}
}

// Equal compares identity too, since a ConfigMap volume swaps in another file that may have the same size and time.
func (s Stamp) Equal(other Stamp) bool {
	if s.info == nil || other.info == nil {
		return s.info == other.info
	}
	return os.SameFile(s.info, other.info) && s.info.Size() == other.info.Size() &&
		s.info.Mode() == other.info.Mode() && s.info.ModTime().Equal(other.info.ModTime())
}

// Follow looks at a file at each interval and calls changed whenever it differs from the last look, the first of
// which is given. It returns when ctx ends.
func Follow(ctx context.Context, path string, last Stamp, interval time.Duration, changed func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if now := StampOf(path); !now.Equal(last) {
				last = now
				changed()
			}
		}
	}
}
