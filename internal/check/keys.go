package check

import "strings"

// Keys checks the Corefile among a ConfigMap's keys, with the others beside it. Lines are counted within each key.
func Keys(data map[string]string, options Options) Result {
	files := map[string]*text{}
	for name, content := range data {
		files[name] = &text{file: name, content: content}
	}
	return read(corefileKey, strings.NewReader(data[corefileKey]), keys{own: files}, options)
}
