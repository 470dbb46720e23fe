package workload

import (
	"math/bits"
	"slices"
)

// twister draws the numbers that Python's random.Random(1) does. The targets in docs/figures.md
// are set on workloads made from those, so no other generator will do.
type twister struct {
	state [624]uint32
	next  int
}

func newTwister() *twister {
	const seed = 1
	t := &twister{next: 624}
	s := &t.state
	s[0] = 19650218
	for i := 1; i < len(s); i++ {
		s[i] = 1812433253*(s[i-1]^s[i-1]>>30) + uint32(i)
	}
	for round, i := 0, 1; round < 2*len(s)-1; round++ {
		if mixed := s[i-1] ^ s[i-1]>>30; round < len(s) {
			s[i] = (s[i] ^ mixed*1664525) + seed
		} else {
			s[i] = (s[i] ^ mixed*1566083941) - uint32(i)
		}
		if i++; i == len(s) {
			s[0], i = s[i-1], 1
		}
	}
	s[0] = 1 << 31
	return t
}

func (t *twister) word() uint32 {
	s := &t.state
	if t.next == len(s) {
		for i := range s {
			y := s[i]&(1<<31) | s[(i+1)%len(s)]&(1<<31-1)
			s[i] = s[(i+397)%len(s)] ^ y>>1 ^ (y&1)*0x9908b0df
		}
		t.next = 0
	}
	y := s[t.next]
	t.next++
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

func (t *twister) fraction() float64 {
	high := uint64(t.word() >> 5)
	return float64(high<<26|uint64(t.word()>>6)) / (1 << 53)
}

func (t *twister) below(n int) int {
	for {
		if drawn := int(t.word() >> (32 - bits.Len(uint(n)))); drawn < n {
			return drawn
		}
	}
}

// sample picks up to count distinct names.
func (t *twister) sample(names []string, count int) (picked []string) {
	count = min(count, len(names))
	small := 21
	if count > 5 {
		table := 1
		for table < 3*count {
			table *= 4
		}
		small += table
	}
	if len(names) <= small {
		for pool := slices.Clone(names); len(picked) < count; pool = pool[:len(pool)-1] {
			i := t.below(len(pool))
			picked, pool[i] = append(picked, pool[i]), pool[len(pool)-1]
		}
	}
	for len(picked) < count {
		if name := names[t.below(len(names))]; !slices.Contains(picked, name) {
			picked = append(picked, name)
		}
	}
	return picked
}
