package apis

import (
	"embed"
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"

	"clusterctl/internal/yamltree"
)

// typeSources are embedded so that the schema's descriptions are the fields' own comments, and cannot fall behind them.
//
//go:embed addons.go assets.go cluster.go components.go etcd.go group.go host.go metal.go network.go
var typeSources embed.FS

// Schema returns a JSON Schema of our format, with descriptions, for editors.
func Schema() ([]byte, error) {
	comments, err := fieldComments()
	if err != nil {
		return nil, err
	}
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: true, Mapper: scalarSchema,
		LookupComment: func(t reflect.Type, field string) string { return comments[t.Name()+"."+field] },
	}
	schema := reflector.Reflect(&Cluster{})
	schema.Title = "clusterctl cluster"
	schema.Properties.Value("apiVersion").Const = APIVersion
	schema.Properties.Value("kind").Const = KindCluster
	annotate(schema, "")
	return yamltree.Marshal(schema, "json")
}

func scalarSchema(t reflect.Type) *jsonschema.Schema {
	switch {
	case enums[t] != nil:
		schema := &jsonschema.Schema{Type: "string"}
		for _, value := range enums[t] {
			schema.Enum = append(schema.Enum, value)
		}
		return schema
	case t == reflect.TypeFor[Duration]():
		return &jsonschema.Schema{Type: "string", Pattern: `^(0|([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+)$`}
	case t == reflect.TypeFor[Amount]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "integer", Minimum: "0"}, {Type: "string", Pattern: `^[0-9]+%?$`}}}
	}
	return nil
}

// annotate adds what the types do not show: the providers that honour a field, and that text may be written as a bare number or switch.
func annotate(schema *jsonschema.Schema, pattern string) {
	if s, limited := providerSupport[pattern]; limited {
		schema.Description += " For " + join(s.by, "and") + "."
	}
	isFreeText := strings.HasSuffix(pattern, ".*") || strings.HasSuffix(pattern, "Request") || strings.HasSuffix(pattern, "Limit") ||
		strings.HasSuffix(pattern, ".kubernetesVersion") || strings.HasSuffix(pattern, ".mode") || strings.HasSuffix(pattern, ".maxPrice")
	if schema.Type == "string" && isFreeText {
		schema.Type, schema.Extras = "", map[string]any{"type": []string{"string", "number", "boolean"}}
	}
	for pair := schema.Properties.Oldest(); pair != nil; pair = pair.Next() {
		annotate(pair.Value, yamltree.Child(pattern, pair.Key))
	}
	if schema.Items != nil {
		annotate(schema.Items, pattern+"[]")
	}
	if values := schema.AdditionalProperties; values != nil && values.Type != "" {
		annotate(values, pattern+".*")
	}
}

// fieldComments maps TYPE.FIELD to the field's comment, begun with its name in a file.
func fieldComments() (map[string]string, error) {
	comments := map[string]string{}
	entries, err := typeSources.ReadDir(".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		source, err := typeSources.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), entry.Name(), source, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		typeName := ""
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				typeName = spec.Name.Name
			} else if field, ok := node.(*ast.Field); ok && field.Tag != nil && len(field.Names) == 1 {
				goName := field.Names[0].Name
				name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
				comments[typeName+"."+goName] = strings.Replace(strings.Join(strings.Fields(field.Doc.Text()), " "), goName, name, 1)
			}
		}
	}
	return comments, nil
}
