package yamlfile

import (
	"encoding"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/keeldns/keeldns/internal/corefile"
)

// MaxProblems is the most that are worth reporting at once.
const MaxProblems = 20

// Decode fills in what the value gives. Its error has a line for each thing that is wrong.
func Decode[T any](v Value, into *T) error {
	var d decoder
	d.decode(v, reflect.ValueOf(into).Elem())
	return errors.Join(d.problems...)
}

type decoder struct{ problems []error }

func (d *decoder) fail(v Value, format string, args ...any) {
	d.problems = append(d.problems, v.Errorf(format, args...))
}

func (d *decoder) full() bool { return len(d.problems) >= MaxProblems }

func (d *decoder) decode(v Value, into reflect.Value) {
	if !v.Given() || d.full() {
		return
	}
	switch custom := into.Addr().Interface().(type) {
	case json.Unmarshaler:
		if err := unmarshalJSON(v.node, custom); err != nil {
			d.fail(v, "%w", err)
		}
		return
	case encoding.TextUnmarshaler:
		if d.expect(v, yaml.ScalarNode) {
			if err := custom.UnmarshalText([]byte(v.Text())); err != nil {
				d.fail(v, "%w", err)
			}
		}
		return
	}
	switch t := into.Type(); t.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(t.Elem()))
		d.decode(v, into.Elem())
	case reflect.Struct:
		if d.expect(v, yaml.MappingNode) {
			d.decodeStruct(v, into)
		}
	case reflect.Map:
		if d.expect(v, yaml.MappingNode) {
			into.Set(reflect.MakeMap(t))
			for key, value := range v.Fields {
				element := reflect.New(t.Elem()).Elem()
				d.decode(value, element)
				into.SetMapIndex(reflect.ValueOf(key).Convert(t.Key()), element)
			}
		}
	case reflect.Slice:
		if d.expect(v, yaml.SequenceNode) {
			items := v.Items()
			into.Set(reflect.MakeSlice(t, len(items), len(items)))
			for i, item := range items {
				if !item.Given() && !d.full() {
					d.fail(item, "this item is empty")
				}
				d.decode(item, into.Index(i))
			}
		}
	default:
		if d.expect(v, yaml.ScalarNode) {
			d.decodeScalar(v, into)
		}
	}
}

// unmarshalJSON converts as kubectl does, for which "yes" is true.
func unmarshalJSON(node *yaml.Node, into json.Unmarshaler) error {
	text, err := yaml.Marshal(node)
	if err == nil {
		text, err = kubeyaml.YAMLToJSON(text)
	}
	if err != nil {
		return err
	}
	return into.UnmarshalJSON(text)
}

func (d *decoder) expect(v Value, kind yaml.Kind) bool {
	if !v.is(kind) {
		names := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping"}
		d.fail(v, "this must be %s, not %s", names[kind], names[v.node.Kind])
	}
	return v.is(kind)
}

func (d *decoder) decodeScalar(v Value, into reflect.Value) {
	if into.Kind() == reflect.String {
		into.SetString(v.Text())
		return
	}
	// The library would cut 2.5 down to 2.
	if v.node.Decode(into.Addr().Interface()) == nil && (!into.CanInt() || v.node.ShortTag() == "!!int") {
		return
	}
	wanted := "a number"
	if into.CanInt() {
		wanted = "a whole number"
	} else if into.Kind() == reflect.Bool {
		wanted = "true or false"
	}
	if v.node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		wanted += ", without quotes"
	}
	d.fail(v, "this must be %s, not %q", wanted, corefile.Clip(v.Text(), 60))
}

func (d *decoder) decodeStruct(v Value, into reflect.Value) {
	fields := map[string]reflect.Value{}
	addFields(fields, into)
	for key, value := range v.Fields {
		if field, known := fields[key]; known {
			d.decode(value, field)
		} else if !d.full() {
			d.fail(value, "unknown field; %s", Suggest(key, slices.Sorted(maps.Keys(fields))))
		}
	}
}

func addFields(fields map[string]reflect.Value, object reflect.Value) {
	for field, value := range object.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
			addFields(fields, value)
		} else if name != "" && name != "-" {
			fields[name] = value
		}
	}
}

// Suggest words a hint for a name that is none of the choices.
func Suggest(name string, choices []string) string {
	if nearest := corefile.Nearest(name, choices); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "use one of " + strings.Join(choices, ", ")
}
