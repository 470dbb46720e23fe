//go:build unix

package walk

import (
	"regexp"
	"slices"
	"strings"
)

var (
	quotedCommand = regexp.MustCompile("`((?:kubepkg|kubectl|helm) [^`|]+)`")
	passFlag      = regexp.MustCompile("\\bpass `?(--[a-z-]+(?: [^ ,;`]+/[^ ,;`]+)?)")
	againWith     = regexp.MustCompile("again with `(--[^`]+)`")
	heldByHelm    = regexp.MustCompile(`belongs to the Helm release (\S+)/(\S+)\n(?s:.*)hint: no component can take that release over`)
	sameAgain     = regexp.MustCompile(`run (the same command|the command|this) again`)
)

// advice lists the commands that a failed run's hints name. Running it again counts only where the cause is fixed in now.
func advice(failed *run) (commands [][]string) {
	same := append([]string{"kubepkg"}, failed.args...)
	for line := range strings.Lines(failed.Stderr) {
		hint, isHint := strings.CutPrefix(line, "hint: ")
		if !isHint {
			continue
		}
		if match := againWith.FindStringSubmatch(hint); match != nil {
			commands = append(commands, slices.Concat(same, strings.Fields(match[1])))
		} else if sameAgain.MatchString(hint) && !failed.flawed() {
			commands = append(commands, same)
		}
		for _, match := range passFlag.FindAllStringSubmatch(hint, -1) {
			commands = append(commands, slices.Concat(same, strings.Fields(match[1])))
		}
		for _, match := range quotedCommand.FindAllStringSubmatch(hint, -1) {
			command := match[1]
			if strings.HasPrefix(command, "kubepkg repo add") {
				command = addRepository // The hint has blanks for the user to fill in.
			}
			commands = append(commands, strings.Fields(strings.ReplaceAll(command, "'", "")))
		}
	}
	return commands
}

func onlyReads(command []string) bool {
	return slices.Contains([]string{"describe", "get", "logs", "status", "history", "list", "search", "show", "why"}, command[1]) || slices.Contains(command, "list")
}

// remedies is the advice that changes something.
func remedies(failed *run) [][]string { return slices.DeleteFunc(advice(failed), onlyReads) }

// inTheWay is the command that uninstalls a release which no adoption can take over, or nil. No hint names it, since it deletes data.
func inTheWay(failed *run) []string {
	if match := heldByHelm.FindStringSubmatch(failed.Stderr); match != nil {
		return []string{"helm", "uninstall", match[2], "--no-hooks", "-n", match[1]}
	}
	return nil
}

func (w *walker) followHint(choice int) *violation {
	if w.last == nil || w.last.Status != 1 {
		return nil
	}
	commands := advice(w.last)
	if len(commands) == 0 {
		return nil
	}
	return w.follow(w.last, commands[choice%len(commands)])
}

// follow is check 5. A command may still fail on a version that always does, or on a further obstacle with a remedy of its own.
func (w *walker) follow(failed *run, command []string) *violation {
	for followed := [][]string{append([]string{"kubepkg"}, failed.args...)}; ; {
		w.tally["hint"]++
		w.fault = fault{}
		status, v := w.runAdvice(failed, command)
		if v != nil {
			v.what += ", after following a hint"
			return v
		}
		// The operator may have finished a removal before the user follows the advice about it.
		_, installed := w.now.packages[command[min(2, len(command)-1)]]
		if overtaken := command[1] == "remove" && !installed; overtaken || status == 0 || w.last != nil && (w.last.flawed() || inTheWay(w.last) != nil) {
			return nil
		}
		followed = append(followed, command)
		var next [][]string
		if w.last != nil {
			next = slices.DeleteFunc(remedies(w.last), func(c []string) bool {
				return slices.ContainsFunc(followed, func(done []string) bool { return slices.Equal(c, done) })
			})
		}
		if len(next) == 0 || len(followed) > maxHints {
			return violated(hintsWork, "", "a hint named `%s`, which fails", w.general(strings.Join(command, " ")))
		}
		failed, command = w.last, next[0]
	}
}

func (w *walker) runAdvice(failed *run, command []string) (status int, v *violation) {
	if command[0] == "kubepkg" {
		v = w.kubepkg(command[1:], failed)
		return w.last.Status, v
	}
	w.last = nil
	return w.tool(command).Status, w.judge(episode{})
}
