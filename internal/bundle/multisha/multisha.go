// Package multisha is SHA-256 for many large streams at once. A processor with AVX-512 and no SHA
// instructions hashes sixteen streams side by side for about the price of two. On any other, it is crypto/sha256.
//
// No stream waits for another's data. Each queues what it is given, and whichever has a full
// queue hashes a chunk of its own together with one of every other that has some.
package multisha

import (
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"hash"
	"runtime"
	"slices"
	"sync"
)

const (
	lanes     = 16
	chunkSize = 64 << 10
	// maxQueued chunks even out streams that come in bursts.
	maxQueued = 32
)

// A lane is half as fast as a processor that hashes one stream, and only one processor runs the lanes.
var shared = &group{minLanes: 2 * max(2, runtime.GOMAXPROCS(0))}

// Streams is how many hashes are best written to at once, or 1 if it makes no difference.
func Streams() int {
	if !hasLanes || shared.minLanes > lanes {
		return 1
	}
	return lanes
}

// New returns a SHA-256 hash. Like any other, it is for one goroutine at a time.
func New() hash.Hash {
	if Streams() == 1 {
		return sha256.New()
	}
	return shared.newStream()
}

type chunk [chunkSize]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// group is the streams that share the lanes.
type group struct {
	// minLanes is the fewest streams that are worth hashing together.
	minLanes int

	mu sync.Mutex
	// waiting has the streams with a queue. Their queues and hashes belong to whoever holds mu.
	waiting []*stream
}

type stream struct {
	group *group
	// The content is what hashed has seen, then queue, then the first filled bytes of tail.
	hashed resumable
	queue  []*chunk
	tail   *chunk
	filled int
}

func (g *group) newStream() *stream { return &stream{group: g, hashed: sha256.New().(resumable)} }

func (s *stream) Size() int      { return sha256.Size }
func (s *stream) BlockSize() int { return sha256.BlockSize }

func (s *stream) Reset() {
	s.group.mu.Lock()
	defer s.group.mu.Unlock()
	s.group.leave(s)
	s.hashed.Reset()
	s.queue, s.filled = nil, 0
}

func (s *stream) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if s.tail == nil {
			s.tail = chunks.Get().(*chunk)
		}
		n := copy(s.tail[s.filled:], rest)
		if rest, s.filled = rest[n:], s.filled+n; s.filled == chunkSize {
			s.group.add(s, s.tail)
			s.tail, s.filled = nil, 0
		}
	}
	return len(data), nil
}

func (s *stream) Sum(to []byte) []byte {
	s.group.mu.Lock()
	s.group.shorten(s, 0)
	s.group.mu.Unlock()
	whole := sha256.New().(resumable)
	save(s.hashed).restore(whole)
	if s.tail != nil {
		whole.Write(s.tail[:s.filled])
	}
	return whole.Sum(to)
}

func (g *group) add(s *stream, full *chunk) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.queue = append(s.queue, full); len(s.queue) == 1 {
		g.waiting = append(g.waiting, s)
	}
	g.shorten(s, maxQueued)
}

func (g *group) leave(s *stream) {
	g.waiting = slices.DeleteFunc(g.waiting, func(other *stream) bool { return other == s })
}

// shorten hashes until the stream has at most keep chunks queued. The caller holds mu.
func (g *group) shorten(s *stream, keep int) {
	for len(s.queue) > keep {
		g.leave(s)
		batch := []*stream{s}
		if others := min(len(g.waiting), lanes-1); others+1 >= g.minLanes {
			batch = append(batch, g.waiting[:others]...)
			g.waiting = slices.Delete(g.waiting, 0, others)
			hashTogether(batch)
		} else {
			g.mu.Unlock() // Nobody else touches a stream that is not waiting.
			s.hashed.Write(s.queue[0][:])
			g.mu.Lock()
		}
		for _, member := range batch {
			chunks.Put(member.queue[0])
			if member.queue = slices.Delete(member.queue, 0, 1); len(member.queue) > 0 {
				g.waiting = append(g.waiting, member)
			}
		}
	}
}

// hashTogether hashes the first queued chunk of each stream. Spare lanes repeat the first, and are ignored.
func hashTogether(batch []*stream) {
	var words [8][lanes]uint32
	var data [lanes]*chunk
	var states [lanes]state
	for lane := range data {
		data[lane] = batch[0].queue[0]
	}
	for lane, s := range batch {
		data[lane], states[lane] = s.queue[0], save(s.hashed)
		for i, word := range states[lane].Words {
			words[i][lane] = word
		}
	}
	compress(&words, &data)
	for lane, s := range batch {
		for i := range words {
			states[lane].Words[i] = words[i][lane]
		}
		states[lane].Length += chunkSize
		states[lane].restore(s.hashed)
	}
}

// resumable is a hash of crypto/sha256, which still does the start, the padding and all lone chunks.
type resumable interface {
	hash.Hash
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// state is the form in which crypto/sha256 saves a hash.
type state struct {
	Magic   [4]byte
	Words   [8]uint32
	Pending [sha256.BlockSize]byte
	Length  uint64
}

func save(from resumable) (s state) {
	data, err := from.MarshalBinary()
	if err == nil {
		_, err = binary.Decode(data, binary.BigEndian, &s)
	}
	if err != nil {
		panic(err) // Only a Go that saves hashes in another form gets here, and the tests show it.
	}
	return s
}

func (s state) restore(to resumable) {
	data, err := binary.Append(nil, binary.BigEndian, &s)
	if err == nil {
		err = to.UnmarshalBinary(data)
	}
	if err != nil {
		panic(err) // As in save.
	}
}
