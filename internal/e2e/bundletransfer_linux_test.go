package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// gate holds a transfer where a test wants to look at it.
type gate struct {
	reached atomic.Bool
	opened  chan struct{}
}

func newGate() *gate { return &gate{opened: make(chan struct{})} }

func (g *gate) hold(r *http.Request) {
	g.reached.Store(true)
	select {
	case <-g.opened:
	case <-r.Context().Done():
	}
}

// publishGated publishes app, whose image has a layer of zeros that its registry serves up to the last byte, and then holds.
func publishGated(t *testing.T, w *world.World, size int) (download *gate, hash string) {
	zeros := make([]byte, size)
	layer := static.NewLayer(zeros, types.OCILayer)
	download, hash = newGate(), got(layer.Digest()).Hex
	source := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, hash) {
			w.Repo.Registry.Config.Handler.ServeHTTP(out, r)
		} else if out.Header().Set("Content-Length", strconv.Itoa(size)); r.Method == http.MethodGet {
			_, _ = out.Write(zeros[1:])
			out.(http.Flusher).Flush()
			download.hold(r)
			_, _ = out.Write(zeros[:1])
		}
	}))
	t.Cleanup(source.Close)
	name := fixture.Host(source) + "/app:1"
	w.Publish(withImages("app", "1.0.0", name+"@"+pushImage(w, name, got(mutate.AppendLayers(randomImage(w, 10), layer)))))
	return download, hash
}

const createApp = "bundle create app -o out/app.tar --plain-http" + fromSite

// largeFiles lists the files of over a MiB below dir.
func largeFiles(w *world.World, dir string) (names []string) {
	w.Must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && got(entry.Info()).Size() > 1<<20 {
			names = append(names, path)
		}
		return err
	}))
	return names
}

func TestALayerLargerThanTheMemoryLimitIsStreamed(t *testing.T) {
	const limit = 150 << 20
	w, mirror := withoutCluster(t), newInnerRegistry(t)
	download, hash := publishGated(t, w, limit+10<<20)
	upload := newGate()
	mirror.onUpload(hash, func(out http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		upload.hold(r)
		out.WriteHeader(http.StatusCreated)
	})
	w.Env = []string{"TMPDIR=" + w.Dir}
	watch := func(line string, end *gate) {
		cmd := w.Command(strings.Fields(line)...)
		process := w.Launch(cmd)
		w.Eventually("the end of the layer", func() bool { return end.reached.Load() || !process.Running() })
		status := got(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))
		peak := got(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))) << 10
		if files := largeFiles(w, w.Dir); peak > limit || len(files) != 1 {
			t.Errorf("%s took %d MiB, with the large files %v", line, peak>>20, files)
		}
		close(end.opened)
		process.Wait().Exits(0)
	}
	watch(createApp, download)
	watch("bundle import out/app.tar"+releaseKey+mirror.flags(), upload)
}

func TestACreateThatIsStoppedLeavesNothingThatLooksWhole(t *testing.T) {
	w := withoutCluster(t)
	download, _ := publishGated(t, w, 2<<20)
	left := func() []os.DirEntry { return got(os.ReadDir(w.Path("out"))) }
	stop := func(signal os.Signal) {
		download.reached.Store(false)
		create := w.Start(strings.Fields(createApp)...)
		// The request of an earlier run may reach the gate late, so this run must also have started its file.
		w.Eventually("the end of the layer", func() bool { return download.reached.Load() && len(left()) > 0 })
		create.Signal(signal)
		create.Wait()
	}
	if stop(os.Interrupt); len(left()) > 0 {
		t.Errorf("Ctrl-C left %v", left())
	}

	// A limit on the size of files is the full disk that a test can have.
	limited := w.Command(strings.Fields(createApp)...)
	limited.Args, limited.Path = append([]string{"sh", "-c", `ulimit -f 1024 && exec "$@"`, "sh", limited.Path}, limited.Args[1:]...), got(exec.LookPath("sh"))
	if w.Launch(limited).Wait().Exits(1).StderrHas("write out/app.tar", "the bundle takes 3 MiB"); len(left()) > 0 {
		t.Errorf("a full disk left %v", left())
	}

	if stop(os.Kill); len(left()) != 1 || !strings.HasPrefix(left()[0].Name(), ".partial-") {
		t.Fatalf("kill -9 left %v", left())
	}
	isRefused(w, "bundle inspect out/"+left()[0].Name(), "not a")
}

func TestAnImportThatIsKilledGoesOnAndNeverSendsAWholeWrongLayer(t *testing.T) {
	w, mirror := withoutCluster(t), newInnerRegistry(t)
	image := got(random.Image(150_000, 20))
	w.Publish(withImages("app", "1.0.0", "%REGISTRY%/app:1@"+pushImage(w, "%REGISTRY%/app:1", image)))
	typeIn(w, createApp)
	into, place, manifest := releaseKey+mirror.flags()+" --site inside", mirror.place(w, "%REGISTRY%/app"), got(image.Manifest())

	held := newGate()
	mirror.onUpload(layerOf(image), func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		held.hold(r)
	})
	first := w.Start(strings.Fields("bundle import out/app.tar" + into)...)
	for _, blob := range append([]v1.Descriptor{manifest.Config}, manifest.Layers[1:]...) {
		w.Eventually("the other blobs", func() bool {
			_, err := got(remote.Layer(place.Digest(blob.Digest.String()))).Size()
			return err == nil && held.reached.Load()
		})
	}
	first.Kill()

	// This registry takes whatever it is sent in full, with no look at the digest.
	var stored atomic.Bool
	mirror.onUpload(layerOf(image), func(out http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			stored.Store(true)
			out.WriteHeader(http.StatusCreated)
		}
	})
	repack(w, "out/app.tar", "bad.tar", inFile(layerOf(image), flip))
	isRefused(w, "bundle import bad.tar"+into, layerOf(image)+" is damaged")
	if _, err := os.Stat(w.Path("inside")); err == nil || stored.Load() || strings.Contains(mirror.written(), "/manifests/") {
		t.Error("a site, a manifest or the wrong layer was published")
	}

	mirror.special.Clear()
	counts := world.JSON[struct{ UploadedBlobs, SkippedBlobs int }](typeIn(w, "bundle import out/app.tar -o json"+into))
	// What the refused import had sent of that layer may reach the registry only now.
	written := mirror.written()
	uploads := strings.Count(written, place.RepositoryStr()+"/blobs/")
	if uploads == 0 || uploads != strings.Count(written, layerOf(image)) || counts.UploadedBlobs != 2 || counts.SkippedBlobs != 20 {
		t.Errorf("want one layer and the chart, got %d uploads to the image and %+v", uploads, counts)
	}
	w.Must(validate.Image(got(remote.Image(place.Tag("1")))))
}

// onTerminal runs a command on a pseudo-terminal, and returns what that has shown so far.
func onTerminal(w *world.World, line string) (cmd *exec.Cmd, screen func() string) {
	cmd = w.Command(strings.Fields(line)...)
	master := got(pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80}))
	w.T.Cleanup(func() { _ = cmd.Process.Kill() })
	var mu sync.Mutex
	var shown bytes.Buffer
	go func() {
		defer master.Close()
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			mu.Lock()
			shown.Write(buffer[:n])
			mu.Unlock()
			if err != nil {
				return
			}
		}
	}()
	return cmd, func() string {
		mu.Lock()
		defer mu.Unlock()
		return shown.String()
	}
}

func TestTransfersShowBytesAndRatesOnATerminal(t *testing.T) {
	w, mirror := withoutCluster(t), newInnerRegistry(t)
	download, _ := publishGated(t, w, 3<<20)
	shows := func(screen func() string, pattern string) {
		w.Eventually(pattern, func() bool { return regexp.MustCompile(pattern).MatchString(screen()) })
	}
	const amounts = ` \[[=>-]+\] [\d.]+ MiB of 3.0 MiB, [\d.]+ [KMG]iB/s`
	create, screen := onTerminal(w, createApp)
	shows(screen, "writing"+amounts)
	close(download.opened)
	w.Must(create.Wait())
	shows(screen, `iB/s *\r\nWrote out/app.tar`)
	for verb, line := range map[string]string{"checking": "bundle verify out/app.tar", "importing": "bundle import out/app.tar" + mirror.flags()} {
		cmd, screen := onTerminal(w, line+releaseKey)
		w.Must(cmd.Wait())
		shows(screen, verb+amounts+` *\r\nRepository`)
	}
	typeIn(w, createApp).Omits("\x1b", "[=")
}
