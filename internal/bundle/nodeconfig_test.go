package bundle

import "testing"

func TestAPortIsSpelledSoThatWindowsCanHoldIt(t *testing.T) {
	for _, c := range [][3]string{{"a.test:5000", "linux", "a.test:5000"}, {"a.test:5000", "windows", "a.test_5000_"}, {"a.test", "windows", "a.test"}} {
		if got := hostDirectory(c[0], c[1]); got != c[2] {
			t.Errorf("%s on %s is %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
