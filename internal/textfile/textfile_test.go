package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keeldns/keeldns/internal/textfile"
)

func TestDecode(t *testing.T) {
	for name, c := range map[string]struct{ saved, want string }{
		"clean":          {"a\nb", "a\nb"},
		"Windows":        {"\xef\xbb\xbfa\r\nb", "a\nb"},
		"CR only":        {"a\rb", "a\nb"},
		"PowerShell":     {"\xff\xfea\x00\r\x00\n\x00b\x00", "a\nb"},
		"at the limit":   {"12345678", "12345678"},
		"past the limit": {"123456789", "file is larger than the limit of 8 bytes"},
	} {
		got, err := textfile.Decode(strings.NewReader(c.saved), "file", 8)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestStampSeesASwapThatKeepsSizeAndTime(t *testing.T) {
	path, other := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	missing := textfile.StampOf(path)
	for _, file := range []string{path, other} {
		if err := os.WriteFile(file, []byte("text"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	info, _ := os.Stat(path)
	before := textfile.StampOf(path)
	if before.Equal(missing) || !before.Equal(textfile.StampOf(path)) {
		t.Fatal("stamps do not tell a new file from an unchanged one")
	}
	if os.Chtimes(other, info.ModTime(), info.ModTime()) != nil || os.Rename(other, path) != nil {
		t.Fatal("cannot swap the files")
	}
	if before.Equal(textfile.StampOf(path)) {
		t.Error("the swap went unseen")
	}
}
