package multisha

import (
	"bytes"
	"crypto/sha256"
	"hash"
	"math/rand/v2"
	"sync"
	"testing"
)

func needLanes(t testing.TB) {
	if !canCompress {
		t.Skip("skipped: this processor lacks AVX-512")
	}
}

// twin writes to a stream and to crypto/sha256 alike.
type twin struct {
	ours, theirs hash.Hash
	random       *rand.Rand
}

func (w twin) step(t *testing.T, noise []byte) {
	switch w.random.IntN(100) {
	case 0:
		w.ours.Reset()
		w.theirs.Reset()
	case 1:
		w.compare(t)
	default:
		size := []int{0, 1, 63, chunkSize, 4 * chunkSize, w.random.IntN(3 * chunkSize)}[w.random.IntN(6)]
		data := noise[w.random.IntN(len(noise)-size):][:size]
		w.ours.Write(data)
		w.theirs.Write(data)
	}
}

func (w twin) compare(t *testing.T) {
	if ours, theirs := w.ours.Sum(nil), w.theirs.Sum(nil); !bytes.Equal(ours, theirs) {
		t.Errorf("got %x, want %x", ours, theirs)
	}
}

func TestEveryStreamGetsTheHashOfTheStandardLibrary(t *testing.T) {
	needLanes(t)
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, streams := range []int{1, 5, lanes + 3} {
		g := &group{minLanes: 3}
		var twins []twin
		for i := range streams {
			twins = append(twins, twin{g.newStream(), sha256.New(), rand.New(rand.NewPCG(uint64(streams), uint64(i)))})
		}
		// Taking turns is sure to fill the lanes, which goroutines may not.
		for range 50 {
			for _, w := range twins {
				w.step(t, noise)
			}
		}
		var writers sync.WaitGroup
		for _, w := range twins {
			writers.Go(func() {
				for range 50 {
					w.step(t, noise)
				}
				w.compare(t)
			})
		}
		if writers.Wait(); len(g.waiting) > 0 {
			t.Errorf("%d finished streams are still held", len(g.waiting))
		}
	}
}

func TestAFullQueueTakesTheOthersAlong(t *testing.T) {
	needLanes(t)
	g := &group{minLanes: 2}
	slow, fast := g.newStream(), g.newStream()
	_, _ = slow.Write(make([]byte, chunkSize))
	_, _ = fast.Write(make([]byte, (maxQueued+5)*chunkSize))
	if len(slow.queue) != 0 || len(fast.queue) != maxQueued {
		t.Errorf("the queues have %d and %d chunks", len(slow.queue), len(fast.queue))
	}
}

func BenchmarkSixteenStreams(b *testing.B) {
	needLanes(b)
	g, data := &group{minLanes: 2}, make([]byte, chunkSize)
	for name, create := range map[string]func() hash.Hash{"lanes": func() hash.Hash { return g.newStream() }, "standard": sha256.New} {
		b.Run(name, func(b *testing.B) {
			var all []hash.Hash
			for range lanes {
				all = append(all, create())
			}
			b.SetBytes(lanes * chunkSize)
			for b.Loop() {
				for _, h := range all {
					h.Write(data)
				}
			}
		})
	}
}
