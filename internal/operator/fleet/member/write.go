package member

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const (
	// catchUp gives the watches time to show a write, before the next is planned from them.
	catchUp = 100 * time.Millisecond
	// refusalPause is the wait after a write that failed.
	refusalPause = 3 * time.Second
)

// Write starts to put and delete objects for a set, and returns at once. It does nothing if the set's
// last Write is still under way. Each object is changed only if it still is as it was seen.
func (m *Member) Write(set string, puts, deletes []client.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(puts)+len(deletes) == 0 || m.writing[set] || m.stop == nil {
		return
	}
	m.writing[set] = true
	go func() {
		refusal, pause := "", catchUp
		if err := m.write(puts, deletes); err != nil {
			refusal, pause = err.Error(), refusalPause
		}
		m.update(func(*State) { m.refusals[set] = refusal })
		m.sleep(pause)
		m.update(func(*State) { delete(m.writing, set) })
	}()
}

// Refusal says why the set's last Write failed, or is "".
func (m *Member) Refusal(set string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusals[set]
}

// Writing reports whether a Write for the set is under way.
func (m *Member) Writing(set string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writing[set]
}

func (m *Member) write(puts, deletes []client.Object) error {
	for i, obj := range append(puts[:len(puts):len(puts)], deletes...) {
		kind, plural := "Repository", store.Repositories
		if _, ok := obj.(*api.Package); ok {
			kind, plural = "Package", store.Packages
		}
		ctx, cancel := context.WithTimeout(m.ctx, requestTimeout)
		var err error
		if i < len(puts) {
			err = m.put(ctx, kind, plural, obj)
		} else {
			err = m.resource(plural).Delete(ctx, obj.GetName(), metav1.DeleteOptions{
				Preconditions: &metav1.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())},
			})
		}
		cancel()
		// The view was behind. The watch will bring what it lacked, and with that another try.
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("write %s %s: %s", kind, obj.GetName(), explain(err))
		}
	}
	return nil
}

func (m *Member) put(ctx context.Context, kind, plural string, obj client.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return err
	}
	delete(content, "status")
	body := &unstructured.Unstructured{Object: content}
	body.SetGroupVersionKind(api.GroupVersion(m.group).WithKind(kind))
	if obj.GetResourceVersion() == "" {
		_, err = m.resource(plural).Create(ctx, body, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	} else {
		_, err = m.resource(plural).Update(ctx, body, metav1.UpdateOptions{FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}
