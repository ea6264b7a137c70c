package manifest

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/keeldns/keeldns/internal/cluster"
	"github.com/keeldns/keeldns/internal/logging"
	"github.com/keeldns/keeldns/internal/plugin/plugintest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// services describes a Store's Services on one line.
func services(store *cluster.Store) string {
	var all []string
	for s := range store.AllServices(cluster.Services) {
		text := string(s.Key)
		for host := range s.ClusterIPs.All() {
			text += " " + host.Address.String()
		}
		for port := range s.Ports.All() {
			text += fmt.Sprintf(" %d/%s", port.Number, port.Protocol)
		}
		if !store.HasNamespace(cluster.Untracked{}, s.Namespace()) {
			text += " hidden"
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func web(address string) string {
	return "kind: Service\nmetadata: {name: web}\nspec: {clusterIP: " + address + ", ports: [{port: 80}]}\n"
}

const webJSON = `{"kind": "Service", "metadata": {"name": "web"}, "spec": {"clusterIP": "10.0.0.1", "ports": [{"port": 80, "targetPort": "http"}]}}`

var forms = map[string]struct{ file, text string }{
	"one document":            {"a.yaml", web("10.0.0.1")},
	"empty documents":         {"a.yaml", "---\n# nothing\n---\n" + web("10.0.0.1") + "---\n"},
	"saved on Windows":        {"a.YML", "\ufeff" + strings.ReplaceAll(strings.TrimSpace(web("10.0.0.1")), "\n", "\r\n")},
	"the last one counts":     {"a.yaml", web("10.0.0.9") + "---\n" + web("10.0.0.1")},
	"other kinds":             {"a.yaml", web("10.0.0.1") + "---\nkind: Deployment\nspec: 3\n---\nkind: AllowList\nitems: 3"},
	"another group's Service": {"a.yaml", web("10.0.0.1") + "---\napiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: k}"},
	"a List":                  {"a.yaml", "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(web("10.0.0.1"), "\n", "\n  ")},
	"JSON":                    {"a.json", webJSON},
	"JSON under another name": {"a.yaml", strings.Replace(webJSON, "{", "{\n\t\"note\": \"\\ud83d\\ude00\",", 1)},
	"JSON values in a row":    {"a.json", `{"kind": "List", "items": null}` + "\n" + webJSON},
	"a typed list":            {"a.json", `{"kind": "ServiceList", "items": [` + strings.Replace(webJSON, `"kind": "Service", `, "", 1) + `]}`},
}

func TestForms(t *testing.T) {
	for name, c := range forms {
		t.Run(name, func(t *testing.T) {
			folder, store := t.TempDir(), cluster.NewStore(cluster.Scope{})
			write(t, filepath.Join(folder, c.file), c.text)
			for _, ignored := range []string{".#a.yaml", "a.yaml~", "README.md", "below.yaml/b.yaml"} {
				write(t, filepath.Join(folder, ignored), "[")
			}
			must(t, Load(folder, store))
			if got := services(store); got != "web.default 10.0.0.1 80/tcp" || store.State(cluster.Untracked{}) != cluster.Live {
				t.Errorf("got %q", got)
			}
		})
	}
}

var faults = map[string]struct{ file, text, want string }{
	"syntax":             {"a.yaml", "kind: Service\nmetadata:\n\tname: web", "a.yaml:3: found character that cannot start any token; indent with spaces"},
	"no-break space":     {"a.yaml", "kind:\u00a0Pod\nmetadata: {name: x}", "a.yaml:1: mapping values are not allowed in this context; replace the no-break space"},
	"kind in lower case": {"a.yaml", "kind: service", `a.yaml:1: the kind "service" must be written Service`},
	"kind with a space":  {"a.json", `{"kind": "List "}`, `a.json:1: the kind "List " must be made of letters and digits`},
	"quoted number":      {"a.yaml", strings.Replace(web("None"), "80", `"80"`, 1), "a.yaml:3: expected a number, found `80` in quotes"},
	"no kind":            {"a.yaml", web("None") + "---\nmetadata: {name: x}", "a.yaml:5: the object has no kind"},
	"not an object":      {"a.yaml", "- 1", "a.yaml:1: expected an object with a kind"},
	"no name":            {"a.yaml", "kind: Pod", `a.yaml:1: Pod "": metadata.name is missing`},
	"bad name":           {"a.yaml", "kind: Namespace\nmetadata: {name: My.Team}", `metadata.name: "My.Team" must be at most 63 lower-case`},
	"bad address":        {"a.yaml", web("10.0.0"), `a.yaml:1: Service "web": spec.clusterIP: "10.0.0" is not an IP address`},
	"no address":         {"a.yaml", web(`""`), "spec.clusterIP is missing, and there is no API server to choose one"},
	"bad port":           {"a.yaml", strings.Replace(web("None"), "80", "70000", 1), "spec.ports: 70000 is not a port number"},
	"bad protocol":       {"a.yaml", strings.Replace(web("None"), "80", "80, protocol: HTTP", 1), `the protocol is "HTTP"`},
	"word for number":    {"a.yaml", strings.Replace(web("None"), "80", "http", 1), "a.yaml:3: expected a number, found `http`"},
	"list for word":      {"a.yaml", web("[1]"), "a.yaml:3: expected text, found a list"},
	"bad type":           {"a.yaml", web("None, type: External"), `spec.type: "External" is not a type of Service`},
	"no target":          {"a.yaml", web(`"", type: ExternalName`), "spec.externalName is missing"},
	"bad target":         {"a.yaml", web(`"", type: ExternalName, externalName: a..b`), `spec.externalName: "a..b" must be a name`},
	"list in itself":     {"a.yaml", "&a {kind: List, items: [*a]}", "a.yaml:1: lists are nested too deeply"},
	"JSON syntax":        {"a.json", "{\n\"kind\": \"Pod\",\n}", "a.json:3: invalid character '}'"},
	"JSON cut short":     {"a.json", "{\n\"kind\":", "a.json:2: the text ends too early"},
	"JSON member": {
		"a.json", "{\"kind\": \"List\", \"items\": [\n" + webJSON + ",\n{\"kind\": \"Pod\",\n\"metadata\": {\"name\": 3}}]}",
		"a.json:4: expected text, found a JSON number",
	},
}

func TestFaultsAreNamedAndChangeNothing(t *testing.T) {
	for name, c := range faults {
		t.Run(name, func(t *testing.T) {
			folder, store := t.TempDir(), cluster.NewStore(cluster.Scope{})
			write(t, filepath.Join(folder, "0.yaml"), web("10.0.0.1"))
			write(t, filepath.Join(folder, c.file), c.text)
			if err := Load(folder, store); err == nil || !strings.Contains(err.Error(), c.want) || store.Changes() > 0 {
				t.Errorf("got %v and %d changes, want %s", err, store.Changes(), c.want)
			}
		})
	}
}

func TestPathsThatCannotBeRead(t *testing.T) {
	large := write(t, filepath.Join(t.TempDir(), "large.yaml"), "")
	must(t, os.Truncate(large, MaxSize+1))
	for path, want := range map[string]string{
		large: "larger than the limit of 32 MiB", large + ".missing": "no such file", os.DevNull: "neither a file nor a folder",
	} {
		if err := Load(path, cluster.NewStore(cluster.Scope{})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSelectors(t *testing.T) {
	for name, c := range map[string]struct {
		scope cluster.Scope
		want  string
	}{
		"labels":           {cluster.Scope{Labels: "app=web"}, "web.shop 10.96.1.1 80/tcp"},
		"namespace labels": {cluster.Scope{Labels: "app", NamespaceLabels: "team!=shop"}, "web.shop 10.96.1.1 80/tcp hidden"},
		"namespace's name": {cluster.Scope{Labels: "app", NamespaceLabels: nameLabel + "=shop"}, "web.shop 10.96.1.1 80/tcp"},
	} {
		store := cluster.NewStore(c.scope)
		must(t, Load("../../demo/cluster.yaml", store))
		if got := services(store); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPodsThatHaveEndedAreLeftOut(t *testing.T) {
	for phase, want := range map[string]bool{"Running": true, "Succeeded": false} {
		store := cluster.NewStore(cluster.Scope{Pods: true})
		text := "kind: Pod\nmetadata: {name: p, deletionTimestamp: 2020-01-01T00:00:00Z}\nstatus: {podIPs: [{ip: 10.0.0.1}], phase: " + phase + "}"
		must(t, Load(write(t, filepath.Join(t.TempDir(), "pod"), text), store))
		if pod, found := store.PodAt(cluster.Untracked{}, netip.MustParseAddr("10.0.0.1"), ""); found != want || pod.Terminating != want {
			t.Errorf("%s: got %+v", phase, pod)
		}
	}
}

type logLines struct {
	sync.Mutex
	lines []string
}

func (l *logLines) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.lines = append(l.lines, string(p))
	return len(p), nil
}

func (l *logLines) has(text string) bool {
	l.Lock()
	defer l.Unlock()
	return slices.ContainsFunc(l.lines, func(line string) bool { return strings.Contains(line, text) })
}

func follow(t *testing.T, path string) (expect func(address string), log *logLines) {
	t.Helper()
	store, log := cluster.NewStore(cluster.Scope{}), new(logLines)
	follower, err := Open(path, store, logging.NewOutput(log).Logger())
	must(t, err)
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() { follower.Run(ctx) })
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	return func(address string) {
		t.Helper()
		plugintest.Eventually(t, "web is at "+address, func() bool { return services(store) == "web.default "+address+" 80/tcp" })
	}, log
}

func TestChangesAreFollowed(t *testing.T) {
	for name, save := range map[string]func(t *testing.T, folder, text string, turn int){
		"in place": func(t *testing.T, folder, text string, _ int) { write(t, folder+"/a.yaml", text) },
		"by rename": func(t *testing.T, folder, text string, _ int) {
			must(t, os.Rename(write(t, folder+"/a.yaml~", text), folder+"/a.yaml"))
		},
		"with the whole folder": func(t *testing.T, folder, text string, _ int) {
			must(t, os.RemoveAll(folder))
			write(t, folder+"/a.yaml", text)
		},
		"behind a link": func(t *testing.T, folder, text string, turn int) {
			if target := write(t, folder+"/../elsewhere/b", text); turn == 0 {
				must(t, os.MkdirAll(folder, 0o700))
				must(t, os.Symlink(target, folder+"/a.yaml"))
			}
		},
		"as a ConfigMap volume": func(t *testing.T, folder, text string, turn int) {
			write(t, fmt.Sprint(folder, "/..", turn, "/a.yaml"), text)
			must(t, os.Symlink(fmt.Sprint("..", turn), folder+"/..next"))
			must(t, os.Rename(folder+"/..next", folder+"/..data"))
			if must(t, os.RemoveAll(fmt.Sprint(folder, "/..", turn-1))); turn == 0 {
				must(t, os.Symlink("..data/a.yaml", folder+"/a.yaml"))
			}
		},
	} {
		for what, file := range map[string]string{"folder": "", "file": "/a.yaml"} {
			t.Run(what+" "+name, func(t *testing.T) {
				folder := t.TempDir() + "/objects"
				must(t, os.Mkdir(folder, 0o700))
				save(t, folder, web("10.0.0.0"), 0)
				expect, _ := follow(t, folder+file)
				for turn := 1; turn <= 3; turn++ {
					save(t, folder, web(fmt.Sprint("10.0.0.", turn)), turn)
					expect(fmt.Sprint("10.0.0.", turn))
				}
			})
		}
	}
}

func TestAFaultLeavesTheOldViewServing(t *testing.T) {
	path := write(t, t.TempDir()+"/a.yaml", web("10.0.0.1"))
	expect, log := follow(t, path)
	must(t, os.Rename(write(t, path+"~", web("nowhere")), path))
	plugintest.Eventually(t, "the fault is logged", func() bool { return log.has(`a.yaml:1: Service "web": spec.clusterIP`) })
	expect("10.0.0.1")
	must(t, os.Remove(path))
	plugintest.Eventually(t, "the loss is logged", func() bool { return log.has("no such file") })
	expect("10.0.0.1")
	write(t, path, web("10.0.0.2"))
	expect("10.0.0.2")
}

func FuzzRead(f *testing.F) {
	for _, c := range forms {
		f.Add(c.text, strings.HasSuffix(c.file, ".json"))
	}
	for _, c := range faults {
		f.Add(c.text, strings.HasSuffix(c.file, ".json"))
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		objects := objectSet{}
		if err := objects.read(text, isJSON); err == nil {
			must(t, objects.apply(cluster.NewStore(cluster.Scope{Endpoints: true, Pods: true, Imports: true})))
		} else if message := err.Error(); message[0] < '1' || message[0] > '9' {
			t.Errorf("the error has no line: %s", message)
		}
	})
}
