package resolve

import "context"

// memo asks a Catalog each question once, however many problems are tried.
type memo struct {
	Catalog
	offers map[[2]string]answer[Offer]
	lists  map[string]answer[[]string]
}

type answer[T any] struct {
	value T
	err   error
}

func (m *memo) versions(ctx context.Context, name, repository string) (Offer, error) {
	key := [2]string{name, repository}
	a, known := m.offers[key]
	if !known {
		a.value, a.err = m.Versions(ctx, name, repository)
		m.offers[key] = a
	}
	return a.value, a.err
}

func (m *memo) providers(ctx context.Context, capability string) ([]string, error) {
	a, known := m.lists[capability]
	if !known {
		a.value, a.err = m.Providers(ctx, capability)
		m.lists[capability] = a
	}
	return a.value, a.err
}
