package artifact

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// StatusError is a server's refusal. It is fs.ErrNotExist for content that is not there.
type StatusError struct{ Code int }

func (e *StatusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
}

// Is makes a missing page a missing file.
func (e *StatusError) Is(target error) bool {
	return target == fs.ErrNotExist && (e.Code == http.StatusNotFound || e.Code == http.StatusGone)
}

// Hint is the next step.
func (e *StatusError) Hint() string {
	if e.Code == http.StatusUnauthorized || e.Code == http.StatusForbidden {
		return "set credentials for this server in the Repository's secretRef, or with `helm repo add --username`; the operator cannot use your local Helm credentials"
	}
	return ""
}

// IsNotFoundAtServer tells content that a server lacks from a file that this machine lacks.
func IsNotFoundAtServer(err error) bool {
	_, ofSite := errors.AsType[*StatusError](err)
	_, ofRegistry := errors.AsType[*Refusal](err)
	return (ofSite || ofRegistry) && errors.Is(err, fs.ErrNotExist)
}

// plainCause drops net/http's repetition of the URL, whose query may be secret, and adds a next step.
func plainCause(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return hint.With(err, "for a private CA, put ca.crt in the Repository's Secret, or name its file in SSL_CERT_FILE")
	}
	switch failure, ok := errors.AsType[*net.OpError](err); {
	case ok && failure.Op == "proxyconnect":
		return hint.With(err, "check HTTPS_PROXY and HTTP_PROXY, or list the server in NO_PROXY")
	case ok && failure.Op == "dial":
		return hint.With(err, "check the address, and that this machine can reach it; HTTPS_PROXY names a proxy")
	}
	return err
}

// registryError rewords the failure to get an answer, or a token, from the registry at host.
func registryError(host string, err error) error {
	switch response, fromTokenServer := errors.AsType[*errcode.ErrorResponse](err); {
	case fromTokenServer:
		return &Refusal{Status: response.StatusCode, host: host, message: messageOf(response.Errors)}
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return &Refusal{Status: http.StatusUnauthorized, host: host, message: "it needs a login"}
	case errors.Is(err, http.ErrSchemeMismatch):
		return hint.With(ErrNoTLS, "if that is expected, pass --plain-http-registry %s", host)
	}
	return plainCause(err)
}

// ErrNoTLS means that a registry answered a TLS request in plain HTTP.
var ErrNoTLS = errors.New("the registry does not speak TLS")

// The errors of a Helm repository whose index was read.
var (
	ErrNoSuchChart   = errors.New("the repository has no such chart")
	ErrNoSuchVersion = errors.New("the repository has no such version")
)

// IsOutage reports whether an error says only that a server could not be used just then, and nothing of what was asked for.
func IsOutage(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	_, stalled := errors.AsType[*StallError](err)
	status, answered := errors.AsType[*StatusError](err)
	refusal, refused := errors.AsType[*Refusal](err)
	return network || stalled || brokeOff(err) || answered && isTransient(status.Code) || refused && isTransient(refusal.Status)
}
