package oracle

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
)

// dice give a seed's choices. A choice depends on its name and not on the choices before it, so a new one leaves
// the others of every seed as they are. From one version of a chart to the next, most choices stay.
type dice struct {
	path    string
	version int
}

// of gives the dice of a part.
func (d dice) of(part ...any) dice { return dice{d.path + "/" + fmt.Sprint(part...), d.version} }

// fixed gives dice that fall alike in every version.
func (d dice) fixed() dice { return dice{path: d.path} }

// roll gives a number below sides.
func (d dice) roll(name string, sides int) int {
	hash := func(what string, version, sides int) int {
		sum := sha256.Sum256(fmt.Appendln(nil, d.path, name, what, version))
		return int(binary.BigEndian.Uint32(sum[:]) % uint32(sides))
	}
	const changesOneIn = 3
	since := d.version
	for since > 1 && hash("changes", since, changesOneIn) != 0 {
		since--
	}
	return hash("value", since, sides)
}

func (d dice) percent(name string, chance int) bool { return d.roll(name, 100) < chance }

// maybe gives a text or nothing.
func (d dice) maybe(name string, chance int, text string) string {
	return when(d.percent(name, chance), text)
}

func pick[T any](d dice, name string, options ...T) T { return options[d.roll(name, len(options))] }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
