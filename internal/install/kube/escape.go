package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

// escaper rewrites the JSON of a server-side apply. The server reads it as YAML, which refuses some
// characters unless they are escaped.
type escaper struct{ next http.RoundTripper }

func (e *escaper) WrappedRoundTripper() http.RoundTripper { return e.next }

func (e *escaper) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body == nil || req.Header.Get("Content-Type") != string(types.ApplyPatchType) {
		return e.next.RoundTrip(req)
	}
	body, err := io.ReadAll(req.Body)
	if err := errors.Join(err, req.Body.Close()); err != nil {
		return nil, err
	}
	if json.Valid(body) {
		body = yamlfile.EscapeJSON(body)
	}
	req = req.Clone(req.Context())
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return e.next.RoundTrip(req)
}
