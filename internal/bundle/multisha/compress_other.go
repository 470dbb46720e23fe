//go:build !amd64 || purego

package multisha

const canCompress, hasLanes = false, false

func compress(*[8][lanes]uint32, *[lanes]*chunk) { panic("this processor has no lanes") }
