package inspect

import (
	"encoding/json"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/kube/crd"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

func sorted(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// CRDs names the CustomResourceDefinitions.
func (o Objects) CRDs() []string { return sorted(object.CRDNames(o)) }

// Provides lists the api: capabilities of the CRDs and APIServices.
func (o Objects) Provides() []string {
	var apis []string
	for _, obj := range o {
		if object.IsCRD(obj) {
			for _, kind := range crd.Kinds(obj) {
				apis = append(apis, "api:"+kind.GroupVersion().String())
			}
		} else if version, group, ok := strings.Cut(obj.GetName(), "."); ok && obj.GetKind() == "APIService" {
			apis = append(apis, "api:"+group+"/"+version)
		}
	}
	return sorted(apis)
}

// Requires lists the api: capabilities that the objects use, and that neither Kubernetes nor they provide.
func (o Objects) Requires() []string {
	var apis []string
	provided := o.Provides()
	for _, obj := range o {
		group, capability := obj.GroupVersionKind().Group, "api:"+obj.GetAPIVersion()
		if kube.IsCustom(group) && !slices.Contains(provided, capability) {
			apis = append(apis, capability)
		}
	}
	return sorted(apis)
}

// Permissions are the rules of the roles, or nil if the objects grant nothing.
func (o Objects) Permissions(namespace string) *api.Permissions {
	permissions := &api.Permissions{}
	for _, obj := range o {
		if obj.GroupVersionKind().Group != rbacv1.GroupName {
			continue
		}
		elsewhere := obj.GetNamespace() != "" && obj.GetNamespace() != namespace
		permissions.ClusterWide = permissions.ClusterWide || obj.GetKind() == "ClusterRoleBinding" || elsewhere
		var rules []rbacv1.PolicyRule
		if data, err := json.Marshal(obj.Object["rules"]); err != nil || json.Unmarshal(data, &rules) != nil {
			continue // The API server will say what is wrong with it.
		}
		for _, rule := range rules {
			if !slices.ContainsFunc(permissions.Rules, func(known rbacv1.PolicyRule) bool { return equality.Semantic.DeepEqual(known, rule) }) {
				permissions.Rules = append(permissions.Rules, rule)
			}
		}
	}
	if !permissions.ClusterWide && len(permissions.Rules) == 0 {
		return nil
	}
	return permissions
}
