package helmchart

import (
	"fmt"
	"strings"
	"unicode"

	helmrelease "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
)

// Helm sorts documents by their kind and metadata, but runs a regular expression and a YAML parser over all of their text. For
// a chart of CRDs that takes longer than the rest of a plan. So Helm gets each long spec as a placeholder, which is then filled in.

const (
	longSpec    = 8 << 10
	specStart   = "\nspec:"
	placeholder = " kubepkg-elided-spec-"
)

// sortManifests gives what releaseutil.SortManifests does.
func sortManifests(files map[string]string) ([]*helmrelease.Hook, []releaseutil.Manifest, error) {
	var pairs []string
	short := make(map[string]string, len(files))
	for name, text := range files {
		if strings.Contains(text, placeholder) {
			return releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
		}
		short[name] = elideSpecs(text, &pairs)
	}
	hooks, documents, err := releaseutil.SortManifests(short, nil, releaseutil.InstallOrder)
	if err != nil {
		// Only the whole text gives true line numbers, and the anchors that a spec defines.
		return releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	}
	filler := strings.NewReplacer(pairs...)
	for _, hook := range hooks {
		hook.Manifest = filler.Replace(hook.Manifest)
	}
	for i := range documents {
		documents[i].Content = filler.Replace(documents[i].Content)
	}
	return hooks, documents, nil
}

// elideSpecs adds each placeholder to pairs, and after it the text that it stands for.
func elideSpecs(text string, pairs *[]string) string {
	var short strings.Builder
	for {
		at := strings.Index(text, specStart+"\n")
		if at < 0 {
			return short.String() + text
		}
		short.WriteString(text[:at+len(specStart)])
		text = text[at+len(specStart):]
		if block := indentedBlock(text); len(block) >= longSpec {
			mark := fmt.Sprintf("%s%d-", placeholder, len(*pairs))
			short.WriteString(mark)
			*pairs, text = append(*pairs, mark, block), text[len(block):]
		}
	}
}

// indentedBlock is the start of a text, up to the end of the last indented line before one that is not.
func indentedBlock(text string) string {
	end := 0
	for line := range strings.Lines(text) {
		if line[0] != ' ' && line[0] != '\n' {
			break
		}
		end += len(line)
	}
	return strings.TrimRightFunc(text[:end], unicode.IsSpace)
}
