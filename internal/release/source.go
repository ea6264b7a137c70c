package release

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/image"
	"github.com/keeldns/keeldns/internal/version"
)

const chartFolder = "deploy/helm/keeldns/"

// trackedFiles reads what ships beside the program. It asks git, so that a Terraform state in an example stays at home.
func trackedFiles(ctx context.Context, checkout string) (files []image.File, err error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", "ls-files", "-z", "--", "LICENSE", "README.md", "CHANGELOG.md", "docs", "deploy",
		":(exclude)*.go", ":(exclude)*/testdata/*")
	cmd.Dir, cmd.Stderr = checkout, &complaints
	list, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("a release is made from a git checkout: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	for path := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == 0 }) {
		content, err := os.ReadFile(filepath.Join(checkout, path))
		if err != nil {
			return nil, err
		}
		files = append(files, plain(path, content))
	}
	return files, nil
}

// below gives the files of a folder, by their paths in it.
func below(folder string, files []image.File) (found []image.File) {
	for _, f := range files {
		if path, ok := strings.CutPrefix(f.Path, folder); ok {
			found = append(found, plain(path, f.Content))
		}
	}
	return found
}

// packChart does what helm package does, without the time of day.
func packChart(shipped []image.File) (image.File, error) {
	files := below(chartFolder, shipped)
	var chart struct{ Version, AppVersion string }
	if i := slices.IndexFunc(files, func(f image.File) bool { return f.Path == "Chart.yaml" }); i >= 0 {
		if err := yaml.Unmarshal(files[i].Content, &chart); err != nil {
			return image.File{}, fmt.Errorf("%sChart.yaml: %w", chartFolder, err)
		}
	}
	if chart.Version != version.Number || chart.AppVersion != version.Number {
		return image.File{}, fmt.Errorf("%sChart.yaml has version %q and appVersion %q, but this is keeldns %s",
			chartFolder, chart.Version, chart.AppVersion, version.Number)
	}
	return pack(Chart, "keeldns", files)
}
