package e2e

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const (
	trustTUF   = " --trust corp:root-key=t.pub --trust corp:tuf"
	trustChain = " --trust data:root-key=a.pub --trust data:root-key=b.pub --trust data:root-threshold=2"
	trustKeys  = " --trust open:public-key=release.pub"
	trustEach  = trustTUF + trustChain + trustKeys
)

// publishInThreeModes puts shop under TUF in corp, db under a chain in data, and cache under a plain key in open.
func publishInThreeModes(w *world.World) (shopImage string) {
	shopImage = pushImage(w, "%REGISTRY%/app:1", randomImage(w, 10))
	shop := withImages("shop", "1.0.0", "%REGISTRY%/app:1@"+shopImage)
	shop.Requires = []string{"db", "cache"}
	w.Publish(shop, fixture.Package{Name: "db"}, withImages("cache", "1.0.0", "%REGISTRY%/app:1@"+pushImage(w, "%REGISTRY%/app:2", randomImage(w, 10))))
	for repository, name := range map[string]string{"corp": "shop", "data": "db", "open": "cache"} {
		w.Write(repository+"/source.json", w.Read("sources/"+name+"-1.0.0-0.json"))
	}
	w.Write("corp/secret.yaml", metaSource("secret", "1.0.0", ""))
	w.Write("open/secret.yaml", metaSource("secret", "6.6.6", ""))
	typeIn(w, "repo keygen t", "repo keygen a", "repo keygen b",
		"tuf init site/corp --root-key t.pub --targets-key t.pub --key t.key", "repo index corp -o site/corp/index.yaml", "tuf publish site/corp --key t.key",
		"trust root new --root-key a.pub --root-key b.pub --root-threshold 2 --index-key a.pub -o site/data/root/1.yaml",
		"trust sign site/data/root/1.yaml --key a.key --key b.key", "repo index data -o site/data/index.yaml --sign-key a.key",
		"repo index open -o site/open/index.yaml --sign-key release.key")
	return shopImage
}

func TestOneBundleHoldsAllThreeModesOfTrust(t *testing.T) {
	w, mirror := world.New(t), newInnerRegistry(t)
	shopImage := publishInThreeModes(w)
	const repos = " --plain-http --repo corp=%SITE%/corp/index.yaml --repo data=%SITE%/data/index.yaml --repo open=%SITE%/open/index.yaml"
	typeIn(w, "bundle create shop -o old.tar"+repos+trustEach).
		StderrHas("--trust corp:root-key=FILE --trust corp:tuf --trust data:root-key=FILE --trust open:public-key=FILE")
	typeIn(w, "repo index open -o site/open/index.yaml --sign-key release.key",
		"repo add corp %SITE%/corp/index.yaml --priority 3 --root-key t.pub --tuf",
		"repo add data %SITE%/data/index.yaml --priority 2 --root-key a.pub --root-key b.pub --root-threshold 2",
		"repo add open %SITE%/open/index.yaml"+releaseKey, "bundle create shop -o all.tar --plain-http")
	w.Repo.Close()
	w.CacheDir = t.TempDir()

	typeIn(w, "bundle verify all.tar"+trustEach).StdoutHas("corp: signature verified (tuf)", "data: signature verified (root-chain)", "open: signature verified (keys)")
	typeIn(w, "bundle import all.tar --site inside"+trustEach+mirror.flags()).StderrHas("corp/index.yaml --priority 2 --root-key=FILE --tuf")
	if tagged := got(remote.Head(mirror.place(w, "%REGISTRY%/app").Tag("1"))).Digest.String(); tagged != shopImage {
		t.Errorf("the lower repository's %s took the tag", tagged)
	}
	typeIn(w, "search --repo corp=inside/corp/index.yaml --repo data=inside/data/index.yaml --repo open=inside/open/index.yaml"+trustEach).StdoutHas("shop", "db", "cache")
	typeIn(w, "install shop --yes --bundle all.tar"+trustEach)
	runs(w, "cache 1.0.0", "db 1.0.0", "shop 1.0.0")

	repack(w, "old.tar", "moved.tar", inFile("bundle.yaml", func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("/open/"), []byte("/elsewhere/")) }))
	isRefused(w, "bundle import moved.tar"+trustEach+mirror.flags(), "repository open", "rollback")
}

func TestABundleHasNoSayInHowItIsTrusted(t *testing.T) {
	w := withoutCluster(t)
	publishInThreeModes(w)
	const repos = " --plain-http --repo corp=site/corp --repo data=site/data/index.yaml --repo open=site/open/index.yaml"
	typeIn(w, "bundle create shop -o all.tar"+repos+trustEach)
	for flags, want := range map[string]string{
		trustTUF + trustChain:                                         `no key is given for the repository "open"`,
		trustEach + " --trust gone:public-key=a.pub":                  `"gone", which is not there`,
		" --trust corp:root-key=t.pub" + trustChain + trustKeys:       "downgrade",
		trustTUF + trustChain + " --trust open:public-key=a.pub":      "wrong key",
		" --root-key t.pub --root-key a.pub --tuf --public-key a.pub": "--trust data:root-key=FILE",
	} {
		isRefused(w, "bundle verify all.tar"+flags, want)
	}
	for line, want := range map[string]string{
		"bundle verify all.tar --allow-unsigned" + trustEach:              "every repository gets its keys from --trust",
		"bundle verify all.tar --trust open:allow-unsigned":               "is not NAME:FLAG",
		"bundle verify all.tar --trust corp:tuf":                          "--trust corp: --tuf and --root-threshold need --root-key",
		"bundle verify all.tar --trust corp:public-key=a.pub" + trustEach: "not by both",
		"search --repo site/open/index.yaml" + trustKeys:                  "--repo NAME=LOCATION",
		"search" + repos + trustKeys + trustTUF + trustChain:              "must list the repositories in the same order",
		"search" + trustKeys: "are for --repo and --bundle",
	} {
		w.Run(strings.Fields(line)...).Exits(2).StderrHas(want)
	}

	// Without its roots, data is an index that the plain key of open has signed too.
	typeIn(w, "trust sign site/data/index.yaml --key release.key", "bundle create db -o db.tar"+repos+trustEach)
	repack(w, "db.tar", "bare.tar", func(header *tar.Header, data []byte) []byte {
		if strings.Contains(header.Name, "/root") {
			return nil
		}
		return bytes.ReplaceAll(data, []byte("- root/1.yaml"), []byte("- index.yaml"))
	})
	isRefused(w, "bundle verify bare.tar"+trustChain, "downgrade")
	isRefused(w, "bundle verify bare.tar --root-key a.pub --root-key b.pub --root-threshold 2"+releaseKey, "downgrade")

	// Whoever holds the key of open cannot supply a name that corp has.
	const openFirst = " --plain-http --repo open=site/open/index.yaml --repo corp=site/corp --repo data=site/data/index.yaml"
	typeIn(w, "bundle create shop secret -o secret.tar"+openFirst+trustKeys+trustTUF+trustChain)
	isRefused(w, "bundle verify secret.tar"+trustEach, "takes secret from the repository open, but the higher repository corp")
	isRefused(w, "plan secret --no-cluster --bundle secret.tar"+trustEach, "takes secret from the repository open")

	w.Must(os.Rename(w.Path("data"), w.Path("a=b")))
	typeIn(w, "bundle create db cache -o mixed.tar --plain-http --repo a=b --repo site/open/index.yaml --allow-unsigned"+releaseKey).StderrHas("no key can verify this bundle")
}
