package imagepolicy

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const (
	checkInterval = 12 * time.Hour
	// trustSpreads is how long the API servers get to learn of a new authority before its certificate is served.
	trustSpreads = 5 * time.Second
)

func (w *Webhook) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := w.serving.Load(); serving != nil {
		return &serving.Certificate, nil
	}
	return nil, errors.New("there is no certificate yet")
}

// keepCertificate checks the Secret and the webhook's configuration twice a day, and whenever either changes.
func (w *Webhook) keepCertificate(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	for _, notices := range []kube.Notices{
		{Resource: corev1.SchemeGroupVersion.WithResource("secrets"), FieldSelector: "metadata.namespace=" + w.Namespace + ",metadata.name=" + w.Secret},
		{Resource: admissionregistrationv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), FieldSelector: kube.Named(w.Config).FieldSelector},
	} {
		notices.Changed, notices.Missed = func(types.NamespacedName) { signal(changed) }, func() { signal(changed) }
		if err := w.store.Cluster.Notify(ctx, notices); err != nil && ctx.Err() == nil {
			w.log.Warn("the image policy's certificate is only checked twice a day", "cause", err)
		}
	}
	for {
		pause := checkInterval
		if err := w.checkCertificate(ctx); err != nil && ctx.Err() == nil {
			// A conflict is another replica's write, which is about to be signalled.
			if pause = retryPause; !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				w.log.Warn("cannot keep the image policy's certificate", "cause", err)
			}
		}
		if !await(ctx, changed, pause) {
			return nil
		}
	}
}

// checkCertificate stores a certificate before it publishes its authority, and serves it last.
func (w *Webhook) checkCertificate(ctx context.Context) error {
	data, err := w.renewSecret(ctx)
	if err != nil {
		return fmt.Errorf("the Secret %s/%s: %w", w.Namespace, w.Secret, err)
	}
	if err := w.publish(ctx, data[authorityKey]); apierrors.IsNotFound(err) {
		w.log.Warn("the image policy is inactive until its MutatingWebhookConfiguration exists", "name", w.Config)
	} else if err != nil {
		return fmt.Errorf("the MutatingWebhookConfiguration %s: %w", w.Config, err)
	}
	next, serving := readIdentity(data, w.hostNames(), time.Now()), w.serving.Load()
	if serving != nil && serving.Leaf.Equal(next.Leaf) {
		return nil
	}
	stillTrusted := serving != nil && bytes.Contains(data[authorityKey], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: serving.authority.Raw}))
	if stillTrusted && !await(ctx, nil, trustSpreads) {
		return nil
	}
	w.serving.Store(next)
	w.log.Info("serving a certificate for the image policy", "expires", next.Leaf.NotAfter)
	return nil
}

// renewSecret returns data that holds a good certificate.
func (w *Webhook) renewSecret(ctx context.Context) (map[string][]byte, error) {
	secrets, names, now := w.store.Cluster.Typed.CoreV1().Secrets(w.Namespace), w.hostNames(), time.Now()
	secret, err := secrets.Get(ctx, w.Secret, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: w.Secret}, Type: corev1.SecretTypeTLS}
	} else if err != nil {
		return nil, err
	}
	stored := readIdentity(secret.Data, names, now)
	if stored != nil && readIdentity(secret.Data, names, now.Add(renewWithin)) != nil {
		return secret.Data, nil
	}
	if secret.Data, err = issue(names, now, stored, w.serving.Load()); err != nil {
		return nil, err
	}
	if !isNew {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return secret.Data, err
	}
	return secret.Data, store.InNamespace(ctx, w.store.Cluster, func() error {
		_, err := secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.FieldManager})
		return err
	})
}

func (w *Webhook) publish(ctx context.Context, authorities []byte) error {
	configurations := w.store.Cluster.Typed.AdmissionregistrationV1().MutatingWebhookConfigurations()
	config, err := configurations.Get(ctx, w.Config, metav1.GetOptions{})
	if err != nil {
		return err
	}
	outdated := false
	for i := range config.Webhooks {
		client := &config.Webhooks[i].ClientConfig
		outdated, client.CABundle = outdated || !bytes.Equal(client.CABundle, authorities), authorities
	}
	if outdated {
		// A manager of its own keeps an upgrade of the chart from taking the field for the chart's.
		_, err = configurations.Update(ctx, config, metav1.UpdateOptions{FieldManager: "kubepkg-image-policy"})
	}
	return err
}
