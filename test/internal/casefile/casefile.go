// Package casefile reads and writes conformance cases. docs/testing.md describes the format.
package casefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
)

const scriptName = "script"

// Case is a Corefile, the files around it, and a script to run against a server that reads it.
type Case struct {
	Comment string
	Files   []File // All but the script.
	Steps   []Step
}

// File is a file in the server's working folder.
type File struct{ Name, Text string }

// Step is one line of a script, with the indented lines under it as its expected output.
type Step struct {
	Line string
	Want []string
}

// Verb is the step's first word. It is empty for a blank line or a comment.
func (s Step) Verb() string {
	if words := strings.Fields(s.Line); len(words) > 0 && !strings.HasPrefix(s.Line, "#") {
		return words[0]
	}
	return ""
}

// Args are the words after the verb.
func (s Step) Args() []string {
	if s.Verb() == "" {
		return nil
	}
	return strings.Fields(s.Line)[1:]
}

// Paths expands the folders among args to the cases in them.
func Paths(args ...string) ([]string, error) {
	var paths []string
	for _, arg := range args {
		if strings.HasSuffix(arg, ".txt") {
			paths = append(paths, arg)
			continue
		}
		entries, err := os.ReadDir(arg)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".txt") {
				paths = append(paths, filepath.Join(arg, entry.Name()))
			}
		}
	}
	if len(paths) == 0 {
		return nil, errors.New("no cases named")
	}
	return paths, nil
}

// Read reads the case at path.
func Read(path string) (*Case, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse reads a case from the text of a txtar archive.
func Parse(data []byte) (*Case, error) {
	archive := txtar.Parse(data)
	c := &Case{Comment: string(archive.Comment)}
	for _, file := range archive.Files {
		switch {
		case file.Name == scriptName:
			c.Steps = parseScript(string(file.Data))
		case !filepath.IsLocal(file.Name):
			return nil, fmt.Errorf("the file %s lies outside the case's folder", file.Name)
		default:
			c.Files = append(c.Files, File{file.Name, string(file.Data)})
		}
	}
	if len(c.Steps) == 0 {
		return nil, errors.New("the case has no script")
	}
	return c, nil
}

func parseScript(text string) (steps []Step) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if output, ok := strings.CutPrefix(line, "  "); ok && len(steps) > 0 {
			last := &steps[len(steps)-1]
			last.Want = append(last.Want, output)
		} else {
			steps = append(steps, Step{Line: line})
		}
	}
	return steps
}

// Format gives the text of the case, with the script last.
func (c *Case) Format() []byte {
	archive := &txtar.Archive{Comment: []byte(c.Comment)}
	for _, file := range c.Files {
		archive.Files = append(archive.Files, txtar.File{Name: file.Name, Data: []byte(file.Text)})
	}
	archive.Files = append(archive.Files, txtar.File{Name: scriptName, Data: []byte(c.Script())})
	return txtar.Format(archive)
}

// Script gives the text of the script, expected output included.
func (c *Case) Script() string {
	var text strings.Builder
	for _, step := range c.Steps {
		text.WriteString(strings.Join(append([]string{step.Line}, step.Want...), "\n  ") + "\n")
	}
	return text.String()
}

// File gives the text of one of the case's files.
func (c *Case) File(name string) (string, error) {
	for _, file := range c.Files {
		if file.Name == name {
			return file.Text, nil
		}
	}
	return "", fmt.Errorf("the case has no file %s", name)
}

// Uses tells whether the script has a step with one of the verbs.
func (c *Case) Uses(verbs ...string) bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return slices.Contains(verbs, s.Verb()) })
}

// Differs tells whether the case pins a deliberate difference from CoreDNS, and so must never be recorded.
func (c *Case) Differs() bool { return strings.Contains(c.Comment, "Differs from CoreDNS") }
