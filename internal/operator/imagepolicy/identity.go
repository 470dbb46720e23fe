package imagepolicy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	authorityKey = "ca.crt"
	validity     = 365 * 24 * time.Hour
	renewWithin  = 30 * 24 * time.Hour
)

// identity is a certificate for the webhook, with the authority that has signed it.
type identity struct {
	tls.Certificate
	authority *x509.Certificate
}

func (o *Options) hostNames() []string {
	name := o.Service + "." + o.Namespace + ".svc"
	return []string{name, name + ".cluster.local"}
}

// readIdentity returns nil unless a Secret's data has a certificate that a client would accept at that time.
func readIdentity(data map[string][]byte, names []string, at time.Time) *identity {
	pair, pairErr := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	roots, rootsErr := cert.NewPoolFromBytes(data[authorityKey])
	if pairErr != nil || rootsErr != nil || slices.ContainsFunc(names, func(name string) bool { return pair.Leaf.VerifyHostname(name) != nil }) {
		return nil
	}
	chains, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: at})
	if err != nil {
		return nil
	}
	return &identity{Certificate: pair, authority: chains[0][len(chains[0])-1]}
}

// issue makes a Secret's data with a new authority, whose key is not kept. The authorities of the identities that
// may still be served stay in ca.crt, so that no replica is ever distrusted. Those identities may be nil.
func issue(names []string, now time.Time, stillServed ...*identity) (map[string][]byte, error) {
	authority, signer, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "kubepkg image policy"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil, now)
	if err != nil {
		return nil, err
	}
	leaf, key, err := sign(&x509.Certificate{
		DNSNames: names, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, authority, signer, now)
	if err != nil {
		return nil, err
	}
	authorities := []*x509.Certificate{authority}
	for _, earlier := range stillServed {
		if earlier != nil && !slices.ContainsFunc(authorities, earlier.authority.Equal) {
			authorities = append(authorities, earlier.authority)
		}
	}
	bundle, bundleErr := cert.EncodeCertificates(authorities...)
	certificate, certificateErr := cert.EncodeCertificates(leaf)
	private, privateErr := keyutil.MarshalPrivateKeyToPEM(key)
	data := map[string][]byte{authorityKey: bundle, corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: private}
	return data, errors.Join(bundleErr, certificateErr, privateErr)
}

// sign makes a certificate with a new key. Without a parent it signs itself.
func sign(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey, now time.Time) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	// The API server's clock may be behind.
	if template.NotBefore, template.NotAfter = now.Add(-time.Hour), now.Add(validity); parent == nil {
		parent, parentKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	signed, err := x509.ParseCertificate(der)
	return signed, key, err
}
