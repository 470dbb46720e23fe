package diagnosis

import (
	"context"
	"encoding/base64"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestCredentialsAreBlankedByTheirForm(t *testing.T) {
	for text, want := range map[string]string{
		"dial postgres://app:p@ss/w0rd@db:5432/shop failed": "dial postgres://app:#@db:5432/shop failed",
		"redis://:ab@cache":                                               "redis://:#@cache",
		"root:hunter2@tcp(db:3306)/shop":                                  "root:#@tcp(db:3306)/shop",
		"DB_PASSWORD=hunter2 refused, hunter2 is wrong":                   "DB_PASSWORD=# refused, # is wrong",
		`{"apiKey": "two words", "user": "app"}`:                          `{"apiKey": "#", "user": "app"}`,
		"token: 0123456789abcdef":                                         "token: #",
		"run --db-password hunter2 --verbose":                             "run --db-password # --verbose",
		"Authorization: Basic YTpi":                                       "Authorization: Basic #",
		"got eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln":                    "got #",
		"-----BEGIN EC PRIVATE KEY-----\nAAAA\nBBBB\n-----END EC PRIVATE": "-----BEGIN EC PRIVATE KEY-----\n#\n-----END EC PRIVATE",
		"AAAA\nBB==\n-----END PRIVATE KEY-----":                           "#-----END PRIVATE KEY-----",
		"get secret: not found at http://db:5432/shop":                    "get secret: not found at http://db:5432/shop",
		`password authentication failed for user "app"`:                   `password authentication failed for user "app"`,
	} {
		Is(t, strings.ReplaceAll(blank(text, nil, &values.Redactor{}), values.Redacted, "#"), want)
	}
}

func TestADiagnosisIsShortAndHarmless(t *testing.T) {
	known := &values.Redactor{}
	known.Add("cut-in-the-middle")
	evidence := &health.Evidence{
		Pod: &corev1.Pod{}, Container: "app", Previous: true,
		Log: "first\n" + strings.Repeat(strings.Repeat("x", maxLine-8)+"cut-in-the-middle\n", 19) + "\x1b[2Jlast\u009b\u202e\rerror: \xff\n",
	}
	for _, reason := range strings.Fields("Oldest B C D E E") {
		evidence.Events = append(evidence.Events, corev1.Event{Reason: reason, Message: strings.Repeat("long\n", 200)})
	}
	text := format(evidence, known.Text)
	Says(t, text, "before its last restart", `  | \x1b[2Jlast\u009b\u202e\rerror: `, "B: long long")
	Omits(t, text, "first", "cut-in", "Oldest", "\x1b", "\r", "\xff")
	Is(t, len(text) < 4096, "true")
}

func TestTheSecretsOfAReleaseAndItsPodAreBlanked(t *testing.T) {
	c := NewCorner(t)
	secret := func(name, value string) string {
		return "\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, stringData: {key: '" + value + "'}}\n"
	}
	c.Apply(secret("own", "filled-in-later") + "---" + secret("mounted", "url = mysql://app:inside-a-file@db") + "---" + secret("variables", "from-the-pod"))
	rel := &release.Release{Objects: c.Objects(secret("own", "from-the-chart")), Hooks: []release.Hook{{Object: c.Objects(secret("gone", "from-a-hook"))[0]}}}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "web"}, Spec: corev1.PodSpec{
		Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "mounted"}}}},
		InitContainers: []corev1.Container{{
			EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "variables"}}}},
			Env:     []corev1.EnvVar{{Name: "ADMIN_TOKEN", Value: "written-out"}},
		}},
	}}
	known := &values.Redactor{}
	known.Add("from-values")
	log := "saw filled-in-later inside-a-file from-the-pod from-the-chart from-a-hook written-out from-values " + base64.StdEncoding.EncodeToString([]byte("from-the-pod"))
	in := Input{
		Evidence: &health.Evidence{Pod: pod, Container: "app", Log: log}, Known: known,
		Release: func(context.Context) (*release.Release, error) { return rel, nil },
	}
	Is(t, Write(t.Context(), c.Cluster, in), c.Expand("log of container app in pod $NS/web:\n  | saw")+strings.Repeat(" "+values.Redacted, 8))

	withheld := Write(t.Context(), c.Limited("{apiGroups: [''], resources: [secrets], resourceNames: [own, gone, mounted], verbs: [get]}"), in)
	Says(t, withheld, "not shown", "variables")
	Omits(t, withheld, "saw")
}
