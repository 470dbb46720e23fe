//go:build !linux

package main

import (
	"math"
	"os"
)

// bytesWritten is unknown here, which leaves its bound unjudged.
func bytesWritten(*os.ProcessState) float64 { return math.NaN() }
