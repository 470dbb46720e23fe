package artifact

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"oras.land/oras-go/v2/errdef"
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
		return "give credentials for this server: in the Repository's secretRef, or with `helm repo add --username`"
	}
	return ""
}

type notFoundError struct{}

func (notFoundError) Error() string        { return "not found in the registry" }
func (notFoundError) Is(target error) bool { return target == fs.ErrNotExist }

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

// RegistryError rewords an error from the registry at host, with a next step.
func RegistryError(host string, err error) error {
	const login = "log in with `docker login %[1]s` or `helm registry login %[1]s`, or give --registry-config"
	response, isResponse := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errdef.ErrNotFound), isResponse && response.StatusCode == http.StatusNotFound:
		return notFoundError{}
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return hint.With(errors.New("the registry needs a login (401 Unauthorized)"), login, host)
	case isResponse && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden):
		return hint.With(fmt.Errorf("the registry denied access (%d %s)", response.StatusCode, http.StatusText(response.StatusCode)), login, host)
	case errors.Is(err, http.ErrSchemeMismatch):
		return hint.With(ErrNoTLS, "if that is as it should be, give --plain-http-registry %s", host)
	}
	return plainCause(err)
}

// ErrNoTLS means that a registry answered a TLS request in plain HTTP.
var ErrNoTLS = errors.New("the registry does not speak TLS")
