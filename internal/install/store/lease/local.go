package lease

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A holder keeps a file locked for as long as it holds a Lease. The system frees that lock when the process ends, so another
// process on the machine can tell a holder that was killed from one that is only slow.

// settleTime lets the server finish or drop the requests that a killed holder had sent.
const settleTime = time.Second

// lockFileOf is in the temporary directory, which no other machine shares or gets a copy of, as it might of a cache.
func lockFileOf(identity string) string {
	return filepath.Join(os.TempDir(), fmt.Sprintf("kubepkg-lease-%.12x", sha256.Sum256([]byte(identity))))
}

// showAlive returns what takes the sign away. Without the sign, others wait for the Lease to expire.
func showAlive(identity string) (done func()) {
	lock := flock.New(lockFileOf(identity))
	locked, _ := lock.TryLock()
	if !locked {
		// A file that is not locked would say that the holder is dead.
		_ = os.Remove(lock.Path())
	}
	return func() {
		_ = errors.Join(lock.Close(), os.Remove(lock.Path()))
	}
}

// whereabouts is what this machine knows of a holder.
type whereabouts int

const (
	elsewhere whereabouts = iota
	runsHere
	diedHere
)

func (h *Holder) whereabouts() whereabouts {
	lock := flock.New(lockFileOf(h.Identity), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case err != nil:
		return elsewhere
	case free:
		return diedHere
	}
	return runsHere
}

// nextLook is how long to wait for a Lease to change. The death of a holder here does not change it.
func (h *Holder) nextLook() time.Duration {
	if h.whereabouts() == elsewhere {
		return h.Left
	}
	return min(h.Left, settleTime)
}
