package kube

import (
	"slices"
	"strings"
)

// IsDeniedByPolicy reports whether an admission webhook or an admission policy has refused a write.
func IsDeniedByPolicy(err error) bool {
	return Says(err, "admission webhook", "ValidatingAdmissionPolicy")
}

// Says reports whether an error has any of the phrases. The server gives most causes of a refusal only in words.
func Says(err error, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}
