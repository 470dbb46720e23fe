package resolve

import (
	"math/bits"
	"slices"
)

// set holds values of one package: bit 0 stands for its absence, and bit i for its option i.
// A set is never changed once it is shared.
type set []uint64

const absent = 0

func emptySet(size int) set { return make(set, (size+63)/64) }

func fullSet(size int) set {
	s := emptySet(size)
	for i := range size {
		s.add(i)
	}
	return s
}

func (s set) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s set) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// next returns the lowest member from i on, or -1.
func (s set) next(i int) int {
	for word := i / 64; word < len(s); word, i = word+1, 0 {
		if rest := s[word] >> (i % 64) << (i % 64); rest != 0 {
			return word*64 + bits.TrailingZeros64(rest)
		}
	}
	return -1
}

func (s set) empty() bool { return s.next(0) < 0 }

func (s set) within(other set) bool {
	for i, word := range s {
		if word&^other[i] != 0 {
			return false
		}
	}
	return true
}

func (s set) meets(other set) bool {
	for i, word := range s {
		if word&other[i] != 0 {
			return true
		}
	}
	return false
}

func (s set) and(other set) set {
	result := slices.Clone(s)
	for i := range result {
		result[i] &= other[i]
	}
	return result
}

func (s set) or(other set) set {
	result := slices.Clone(s)
	for i := range result {
		result[i] |= other[i]
	}
	return result
}

func (s set) minus(other set) set {
	result := slices.Clone(s)
	for i := range result {
		result[i] &^= other[i]
	}
	return result
}
