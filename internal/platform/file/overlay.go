package file

import (
	"cmp"
)

// with merges an environment's entry into a package. It leaves the settings of releases to addSettings, which knows their lines.
func (p Package) with(over Package) Package {
	if over.Chart+over.Path != "" {
		if p.Chart, p.Path = over.Chart, over.Path; over.Path != "" {
			p.Version = ""
		}
	}
	if over.Version != "" || over.Build != nil || p.Version == "" {
		p.Build = over.Build
	}
	p.Version, p.Variant, p.Repository = cmp.Or(over.Version, p.Version), cmp.Or(over.Variant, p.Variant), cmp.Or(over.Repository, p.Repository)
	p.Enabled = cmp.Or(over.Enabled, p.Enabled)
	p.Namespace, p.Policy, p.Trust = cmp.Or(over.Namespace, p.Namespace), p.Policy.with(over.Policy), p.Trust.with(over.Trust)
	p.Needs, p.IgnoreDependencies = listOr(over.Needs, p.Needs), listOr(over.IgnoreDependencies, p.IgnoreDependencies)
	p.Labels, p.Annotations = mapOr(over.Labels, p.Labels), mapOr(over.Annotations, p.Annotations)
	return p
}

func (p Policy) with(over Policy) Policy {
	return Policy{
		RollbackSafe: cmp.Or(over.RollbackSafe, p.RollbackSafe), Upgrade: cmp.Or(over.Upgrade, p.Upgrade),
		RevisionHistoryLimit: cmp.Or(over.RevisionHistoryLimit, p.RevisionHistoryLimit), CRDPolicy: cmp.Or(over.CRDPolicy, p.CRDPolicy),
		DataPolicy: cmp.Or(over.DataPolicy, p.DataPolicy), Drift: cmp.Or(over.Drift, p.Drift), Suspend: cmp.Or(over.Suspend, p.Suspend),
		InstallRequirements: cmp.Or(over.InstallRequirements, p.InstallRequirements),
	}
}

func (t Trust) with(over Trust) Trust {
	return Trust{
		AllowUnsigned: cmp.Or(over.AllowUnsigned, t.AllowUnsigned), Keyring: cmp.Or(over.Keyring, t.Keyring),
		CosignKey: cmp.Or(over.CosignKey, t.CosignKey), PlainHTTP: cmp.Or(over.PlainHTTP, t.PlainHTTP),
	}
}

// listOr and mapOr let an empty one replace too.
func listOr[T any](over, base []T) []T {
	if over != nil {
		return over
	}
	return base
}

func mapOr[T any](over, base map[string]T) map[string]T {
	if over != nil {
		return over
	}
	return base
}
