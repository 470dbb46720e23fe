package diagnosis

import (
	"context"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

const (
	secretName  = `(?:password|passwd|passphrase|pwd|[_-]pass|secret|token|credentials?|(?:api|access|secret|private|encryption|signing)[_-]?key)`
	secretValue = `(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|([^\s"']+))`
)

var (
	// credentials match what is secret by its form alone. Their groups are the secret parts.
	credentials = []*regexp.Regexp{
		regexp.MustCompile(`://[^/\s:@]*:([^\s"']+)@`),
		regexp.MustCompile(`\b[\w.-]+:([^\s"'/]+)@(?:tcp|unix)\(`),
		regexp.MustCompile(`(?i)(?:password|passwd|passphrase|pwd)\\?["']?[ \t]*[=:][ \t]*` + secretValue),
		regexp.MustCompile(`(?i)` + secretName + `(?:[ \t]*=|\\?["'][ \t]*:)[ \t]*` + secretValue),
		// Prose has "get secret: not found" too, so a bare value after a colon must be too long for a word.
		regexp.MustCompile(`(?i)` + secretName + `:[ \t]*["']?([^\s"']{12,})`),
		regexp.MustCompile(`(?i)--[\w-]*(?:password|token|requirepass)[ \t]+` + secretValue),
		regexp.MustCompile(`(?i)authorization["']?[=:][ \t\["']*(?:basic|bearer|token)[ \t]+([\w.~+/=-]+)|\bbearer[ \t]+([\w.~+/=-]{16,})`),
		regexp.MustCompile(`\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`),
		regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(.*?)\s*(?:-----END|\z)`),
		// The tail of a log may start inside a key.
		regexp.MustCompile(`\A((?:[A-Za-z0-9+/=]+\r?\n)+)-----END [A-Z ]*PRIVATE KEY`),
	}
	// secretLine matches, in a file that is known to be secret, the keys that would be too common in a log.
	secretLine     = regexp.MustCompile(`(?im)^[ \t-]*["']?[\w.-]*(?:pass|key|auth|` + secretName + `)["']?[ \t]*[=:][ \t]*` + secretValue)
	secretVariable = regexp.MustCompile(`(?i)` + secretName + `$`)
)

// gatherSecrets reads the release's own Secrets and those that the pod uses.
func gatherSecrets(ctx context.Context, cluster *kube.Cluster, in Input) (*values.Redactor, error) {
	rel, err := in.Release(ctx)
	if err != nil {
		return nil, err
	}
	found := &values.Redactor{}
	var secrets []*unstructured.Unstructured
	if rel != nil {
		secrets = rel.InEffect()
		secrets = append(secrets, release.ObjectsOf(rel.Hooks, rel.Tests)...)
	}
	if pod := in.Evidence.Pod; pod != nil {
		found.Add(plainSecretsOf(pod)...)
		secrets = append(secrets, secretsUsedBy(pod)...)
	}
	secrets = slices.DeleteFunc(secrets, func(obj *unstructured.Unstructured) bool { return !object.IsSecret(obj) || obj.GetName() == "" })
	// A Secret's live data may differ from its manifest, and a pod may have seen either.
	return found, kube.Each(secrets, func(_ int, secret *unstructured.Unstructured) error {
		found.Add(dataOf(secret)...)
		live, err := cluster.Get(ctx, secret)
		if live != nil {
			found.Add(dataOf(live)...)
		}
		return err
	})
}

// secretsUsedBy returns just their names.
func secretsUsedBy(pod *corev1.Pod) (secrets []*unstructured.Unstructured) {
	// A value of a built-in kind always converts.
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	for _, key := range object.Uses(&unstructured.Unstructured{Object: content}) {
		secrets = append(secrets, object.Named(corev1.SchemeGroupVersion.WithKind(key.Kind), key.Namespace, key.Name))
	}
	return secrets
}

// plainSecretsOf returns the credentials that are written into a pod's variables and arguments.
func plainSecretsOf(pod *corev1.Pod) (secrets []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		secrets = append(secrets, credentialsIn(strings.Join(slices.Concat(c.Command, c.Args), " "))...)
		for _, variable := range c.Env {
			if secrets = append(secrets, credentialsIn(variable.Value)...); secretVariable.MatchString(variable.Name) {
				secrets = append(secrets, variable.Value)
			}
		}
	}
	return secrets
}

// dataOf returns a Secret's entries, and the credentials inside those that are URLs or files.
func dataOf(secret *unstructured.Unstructured) (entries []string) {
	for _, encoded := range object.SecretData(secret) {
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			entries = append(append(entries, string(plain), strings.TrimSpace(string(plain))), credentialsIn(string(plain), secretLine)...)
		}
	}
	return entries
}

func credentialsIn(text string, more ...*regexp.Regexp) (found []string) {
	for _, pattern := range slices.Concat(credentials, more) {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			found = append(found, strings.Join(match[1:], ""))
		}
	}
	return found
}

// blank finds all secrets in the text as it was, since blanking one may hide the rest of another that it is a part of.
func blank(text string, known, found *values.Redactor) string {
	var spans [][2]int
	for _, pattern := range credentials {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			for span := range slices.Chunk(match[2:], 2) {
				if span[0] >= 0 {
					spans = append(spans, [2]int(span))
					// The text may repeat it where nothing gives it away.
					found.Add(text[span[0]:span[1]])
				}
			}
		}
	}
	return values.Blank(text, spans, known, found)
}
