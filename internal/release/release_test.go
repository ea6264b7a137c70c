package release

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/keeldns/keeldns/internal/image"
	"github.com/keeldns/keeldns/internal/version"
)

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", argv, err, out)
	}
	return string(out)
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	tree := fstest.MapFS{}
	for path, content := range files {
		tree[path] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
}

// plan is for a small checkout, with some of its files changed.
func plan(t *testing.T, changed map[string]string) Plan {
	files := map[string]string{
		"LICENSE": "", "go.mod": "", "docs/a.md": "", "docs/docs_test.go": "", "deploy/helm/testdata/values.yaml": "",
		chartFolder + "Chart.yaml":       fmt.Sprintf("version: %s\nappVersion: %[1]q\n", version.Number),
		chartFolder + "templates/a.yaml": "",
	}
	maps.Copy(files, changed)
	dir := t.TempDir()
	write(t, dir, files)
	run(t, dir, "git", "init")
	run(t, dir, "git", "add", ".")
	write(t, dir, map[string]string{"deploy/terraform/terraform.tfstate": "secret"})
	return Plan{Checkout: dir, Platforms: Platforms(), Compile: func(_ context.Context, p image.Program) ([]byte, error) {
		return fmt.Append(nil, p), nil
	}}
}

func build(t *testing.T, p Plan) map[string]string {
	t.Helper()
	list, err := p.Build(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, f := range list {
		files[f.Path] = string(f.Content)
	}
	return files
}

func TestContents(t *testing.T) {
	files, dir := build(t, plan(t, nil)), t.TempDir()
	write(t, dir, files)
	if got := strings.Count(run(t, dir, "shasum", "--algorithm", "256", "--check", Checksums), ": OK"); got != 7 || len(files) != 8 {
		t.Errorf("%d checksums hold, for %v", got, slices.Sorted(maps.Keys(files)))
	}
	mac := Platform{"darwin", "arm64"}
	got := strings.Fields(strings.ReplaceAll(run(t, dir, "tar", "-tzf", mac.Archive()), mac.Folder(), ""))
	want := []string{"/keeldns", "/" + Chart, "/LICENSE", "/deploy/helm/keeldns/Chart.yaml", "/deploy/helm/keeldns/templates/a.yaml",
		"/docs/a.md"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	run(t, dir, "tar", "-xzf", mac.Archive())
	if program, err := os.ReadFile(filepath.Join(dir, mac.Folder(), "keeldns")); !bytes.Equal(program, []byte("{cmd/keeldns darwin arm64 }")) {
		t.Errorf("the program is %q, %v", program, err)
	}
	if got := run(t, dir, "tar", "-tzf", Chart); got != "keeldns/Chart.yaml\nkeeldns/templates/a.yaml\n" {
		t.Errorf("the chart has %q", got)
	}
}

func TestTwoCheckoutsGiveTheSameBytes(t *testing.T) {
	if first, second := build(t, plan(t, nil)), build(t, plan(t, nil)); !maps.Equal(first, second) {
		t.Errorf("they differ:\n%s\n%s", first[Checksums], second[Checksums])
	}
}

func TestImageName(t *testing.T) {
	for about, name := range map[string]string{"given": "images.test/keeldns:1", "left out": "KEELDNS_IMAGE"} {
		t.Run(about, func(t *testing.T) {
			p := plan(t, nil)
			if tag, err := image.ParseTag(name); err == nil {
				p.Image = tag
			}
			files := build(t, p)
			if !strings.Contains(files[OperatorManifest], `image: "`+name+`"`) {
				t.Errorf("the manifest is %q", files[OperatorManifest])
			}
			if named := strings.Contains(files[Images], "io.containerd.image.name"); named != (about == "given") {
				t.Errorf("the images have a name: %t", named)
			}
		})
	}
}

func TestChartOfAnotherVersionIsRefused(t *testing.T) {
	_, err := plan(t, map[string]string{chartFolder + "Chart.yaml": "version: 0.0.1"}).Build(t.Context())
	if err == nil || !strings.Contains(err.Error(), `has version "0.0.1" and appVersion "", but this is keeldns`) {
		t.Errorf("got %v", err)
	}
}
