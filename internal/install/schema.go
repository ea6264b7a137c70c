package install

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/keeldns/keeldns/deploy/operator"
	"github.com/keeldns/keeldns/internal/words"
	"github.com/keeldns/keeldns/internal/yamlfile"
)

// rules are the part of an OpenAPI schema that Go's types do not enforce.
type rules struct {
	Properties                    map[string]*rules
	Items, AdditionalProperties   *rules
	Enum                          []string
	Pattern                       string
	Minimum                       *float64
	MinItems, MaxItems, MaxLength int
}

// checkSchema holds a spec to the CRD, so that a file that the API server would refuse is refused offline, with a line.
func checkSchema(spec yamlfile.Value) error {
	objects, err := operatorObjects(operator.Namespace, "any", "")
	if err != nil {
		return err
	}
	var definition struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema rules }
			}
		}
	}
	if err := json.Unmarshal(mustJSON(objects[0]), &definition); err != nil {
		return err
	}
	problems := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].check(spec)
	return errors.Join(problems[:min(len(problems), yamlfile.MaxProblems)]...)
}

func (r *rules) check(v yamlfile.Value) (problems []error) {
	if r == nil || !v.Given() {
		return nil
	}
	for key, field := range v.Fields {
		problems = append(append(problems, r.Properties[key].check(field)...), r.AdditionalProperties.check(field)...)
	}
	items := v.Items()
	for _, item := range items {
		problems = append(problems, r.Items.check(item)...)
	}
	text := v.Text()
	switch number, _ := strconv.ParseFloat(text, 64); {
	case r.Enum != nil && !slices.Contains(r.Enum, text):
		return append(problems, v.Errorf("%q is not allowed; %s", text, yamlfile.Suggest(text, r.Enum)))
	case r.MaxLength > 0 && len(text) > r.MaxLength:
		return append(problems, v.Errorf("this is longer than %d characters", r.MaxLength))
	case r.Pattern != "" && !regexp.MustCompile(r.Pattern).MatchString(text):
		return append(problems, v.Errorf("%q is not of the form %s", text, r.Pattern))
	case r.Minimum != nil && number < *r.Minimum:
		return append(problems, v.Errorf("this must be at least %v, not %s", *r.Minimum, text))
	case len(items) < r.MinItems:
		return append(problems, v.Errorf("this must have at least %s", words.Count(r.MinItems, "item")))
	case r.MaxItems > 0 && len(items) > r.MaxItems:
		return append(problems, v.Errorf("this may have at most %s", words.Count(r.MaxItems, "item")))
	}
	return problems
}
