package docs_test

import (
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/keeldns/keeldns/"

func goList(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = ".."
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go list %s: %v", args, err)
	}
	return string(out)
}

// layers gives the packages of the architecture's table in reading order. One without a slash is in internal.
func layers(t *testing.T) (names []string) {
	_, table, _ := strings.Cut(readPage(t, "architecture.md"), "\n## Packages")
	for _, row := range regexp.MustCompile(`(?m)^\|([^|]*)\|`).FindAllStringSubmatch(table, -1) {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(row[1], -1) {
			if top, _, _ := strings.Cut(name[1], "/"); slices.Contains([]string{"api", "cmd", "deploy", "tools"}, top) {
				names = append(names, name[1])
			} else {
				names = append(names, "internal/"+name[1])
			}
		}
	}
	return names
}

// layerOf finds the entry for a package, or else for the nearest folder above it, or gives -1.
func layerOf(layers []string, pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		for _, entry := range []string{pkg, path.Dir(pkg) + "/NAME"} {
			if i := slices.Index(layers, entry); i >= 0 {
				return i
			}
		}
	}
	return -1
}

func TestImportsPointDownTheTable(t *testing.T) {
	layers, used := layers(t), map[int]bool{}
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./api/...", "./cmd/...", "./deploy/...", "./internal/...", "./tools/...")) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], module)
		own := layerOf(layers, pkg)
		if used[own] = true; own < 0 && len(fields) > 1 {
			t.Errorf("architecture.md does not list %s", pkg)
		}
		for _, imported := range fields[1:] {
			if imported, ours := strings.CutPrefix(imported, module); ours && layerOf(layers, imported) < own {
				t.Errorf("%s imports %s, which is not after it in architecture.md", pkg, imported)
			}
		}
	}
	for i, name := range layers {
		if !used[i] {
			t.Errorf("architecture.md lists %s, which is no package", name)
		}
	}
}

// These libraries cost memory as a program starts, whether it uses them or not.
func TestProgramsLinkNoMoreThanTheyNeed(t *testing.T) {
	for tags, barred := range map[string][]string{
		"pod": {"k8s.io/client-go/", "k8s.io/api/", "sigs.k8s.io/controller-runtime"},
		"":    {"k8s.io/client-go/kubernetes", "sigs.k8s.io/controller-runtime"},
	} {
		linked := goList(t, "-deps", "-tags="+tags, "./cmd/keeldns")
		for _, prefix := range barred {
			if strings.Contains(linked, "\n"+prefix) {
				t.Errorf("keeldns with the tags %q links %s", tags, prefix)
			}
		}
	}
}
