package statefile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var notes = Format{Name: "notes", Version: 2}

func save(t testing.TB, path string, format Format, text string) []byte {
	t.Helper()
	err := Write(path, format, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	raw, readErr := os.ReadFile(path)
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return raw
}

func load(path string) (text string, saved time.Time, err error) {
	saved, err = Read(path, notes, func(r io.Reader) error {
		content, err := io.ReadAll(r)
		text = string(content)
		return err
	})
	return text, saved, err
}

func loadBytes(t testing.TB, path string, raw []byte) (string, error) {
	t.Helper()
	if err := os.WriteFile(path, raw, 0o600); err != nil {
		t.Fatal(err)
	}
	text, _, err := load(path)
	return text, err
}

func TestRoundTrip(t *testing.T) {
	for name, want := range map[string]string{"empty": "", "lines": "a\nb\n", "large": strings.Repeat("x", 1<<20)} {
		t.Run(name, func(t *testing.T) {
			path, before := filepath.Join(t.TempDir(), "new", "folder", "file"), time.Now()
			save(t, path, notes, want)
			got, saved, err := load(path)
			if err != nil || got != want || saved.Before(before) || saved.After(time.Now()) {
				t.Errorf("got %d bytes saved at %v, error %v", len(got), saved, err)
			}
			if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
				t.Errorf("mode %v", info.Mode())
			}
		})
	}
}

func TestUselessFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, _, err := load(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	good := save(t, path, notes, "content")
	for name, c := range map[string]struct {
		raw  []byte
		kind error
		want string
	}{
		"empty":        {nil, ErrDamaged, "is damaged: it is cut short"},
		"changed":      {bytes.Replace(good, []byte("content"), []byte("contest"), 1), ErrDamaged, "its checksum does not match"},
		"not ours":     {[]byte("hello\n"), ErrForeign, "it is not a keeldns state file"},
		"another name": {save(t, path, Format{"other", 2}, ""), ErrForeign, `"other", not "notes"`},
		"newer":        {save(t, path, Format{"notes", 3}, ""), ErrVersion, "a newer keeldns wrote version 3, and this one reads 2"},
		"older":        {save(t, path, Format{"notes", 1}, ""), ErrVersion, "an older keeldns wrote version 1"},
	} {
		if _, err := loadBytes(t, path, c.raw); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
	for size := range len(good) {
		if text, err := loadBytes(t, path, good[:size]); !errors.Is(err, ErrDamaged) || text != "" {
			t.Errorf("cut to %d bytes: got %q, %v", size, text, err)
		}
	}
}

func TestFailedWriteKeepsTheOldFileAndLeavesNothing(t *testing.T) {
	folder := t.TempDir()
	path, failure := filepath.Join(folder, "file"), errors.New("no luck")
	save(t, path, notes, "old")
	if err := os.WriteFile(filepath.Join(folder, ".file.tmp-123"), []byte("from a killed process"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, notes, func(io.Writer) error { return failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	entries, _ := os.ReadDir(folder)
	if text, _, err := load(path); text != "old" || err != nil || len(entries) != 1 {
		t.Errorf("got %q, %v, in a folder with %v", text, err, entries)
	}
}

func TestSetAsideKeepsTheLatest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for _, want := range []string{"first", "second"} {
		save(t, path, notes, want)
		aside, err := SetAside(path)
		text, _, _ := load(aside)
		if _, _, gone := load(path); err != nil || text != want || !errors.Is(gone, fs.ErrNotExist) {
			t.Errorf("got %q, %v, %v", text, err, gone)
		}
	}
}

func FuzzRead(f *testing.F) {
	path := filepath.Join(f.TempDir(), "file")
	f.Add(save(f, path, notes, "content"))
	f.Add([]byte(magic + "\n1234"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if text, err := loadBytes(t, path, raw); err == nil && !bytes.HasSuffix(raw[:len(raw)-4], []byte(text)) {
			t.Errorf("%q is not the content of %q", text, raw)
		}
	})
}
