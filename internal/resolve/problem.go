package resolve

import (
	"encoding/json"
	"time"
)

// DefaultPatience is how long a search may take unless its Problem says otherwise.
const DefaultPatience = 20 * time.Second

// Problem is a request together with the cluster that it is made of.
type Problem struct {
	Wants     []Want
	Installed []Installed
	// HandWritten holds, by name, sources that shadow every repository.
	HandWritten map[string]Candidate
	// ServedAPIs holds each "group/version" that the cluster serves,
	// without those that only the leftover CRDs of removed packages serve.
	ServedAPIs map[string]bool
	// NoNew forbids packages that are neither installed nor wanted, except for what the packages
	// in MayPull require, directly or not.
	NoNew   bool
	MayPull map[string]bool
	// Patience bounds the search, but not the time that the catalog takes.
	Patience time.Duration
}

// Mode says how far a want may move an installed package.
type Mode int

const (
	// Keep leaves the installed version if the constraint admits it, and otherwise takes the newest that it admits.
	Keep Mode = iota
	// Newest takes the newest version that the constraint admits.
	Newest
	// Latest ignores the pin, and moves it to the version that is chosen.
	Latest
)

// Want asks for a package. Its empty fields keep what the installed package has.
type Want struct {
	Name string
	// Constraint replaces the pin.
	Constraint string
	Variant    string
	// Repository restricts the package to one repository.
	Repository string
	// Ignore names requirements to leave out; nil keeps those of the installed package.
	Ignore []string
	// Needs are requirements to add; nil keeps those of the installed package.
	Needs []Requirement
	Mode  Mode
	// Exact, from a lock file or an adoption, admits one build only.
	Exact *Exact
	// Dependency says that the user does not ask for the package in its own right. If it is not
	// installed, the want binds it only if something needs it. Its constraint stays ours.
	Dependency bool
}

// Exact is one build of one version.
type Exact struct {
	Version string
	Build   int32
	// Adopted says that the releases of an adoption run this build, and Chart that the request names a chart which is this
	// version. Otherwise a lock file has it.
	Adopted, Chart bool
	// Platform says that this lock is the one beside a platform file.
	Platform bool
	// Declared says that the Package names this build, and Set names the PackageSet that pins it.
	Declared bool
	Set      string
}

// admitsWithdrawn reports whether the build is a lock's, or one that runs already. It is false for nil.
func (e *Exact) admitsWithdrawn() bool { return e != nil && !e.Declared && e.Set == "" }

// Installed is a package as it runs. Its candidate may be in no catalog any more.
type Installed struct {
	Candidate
	Variant string
	// VariantPinned says that the user chose Variant, so that no requirement may change it.
	VariantPinned bool
	// Constraint is the user's pin, unless Dependency is set.
	Constraint string
	// Dependency marks a package that is there for others: its constraint is ours to rewrite.
	Dependency bool
	// Repository restricts the package to one repository. Candidate.Repository is where it came from.
	Repository string
	// Ignore names the packages and capabilities whose requirement is left out.
	Ignore []string
	// Needs are requirements besides the candidate's.
	Needs []Requirement
	// Fixed keeps the package at its version, even outside its constraint and even if it is wanted:
	// a caller whose request lifts a hold leaves it unset.
	Fixed Fixed
	// Unfinished says that the change to this candidate has not succeeded. An upgrade then starts from LastGood, which may be "".
	Unfinished bool
	LastGood   string
}

// Fixed is the reason why an installed package cannot move.
type Fixed int

const (
	// NotFixed lets the package move.
	NotFixed Fixed = iota
	// FixedHandWritten is a package whose source was written by hand. If Problem.HandWritten
	// has its name, it may move to that source.
	FixedHandWritten
	// FixedByRollback is the hold that a rollback leaves.
	FixedByRollback
	// FixedByLock is the hold that a lock file leaves.
	FixedByLock
	// FixedOrigin is a package from a --repo or a --bundle that is not at hand.
	FixedOrigin
	// FixedSuspended is a suspended Package.
	FixedSuspended
	// FixedByUser is the hold that a person has placed.
	FixedByUser
	// FixedChart is a package that was made of a user's own chart, and that the request does not name.
	FixedChart
	// FixedManual is a package whose upgrades a person must approve.
	FixedManual
	// FixedByWindow is a package whose upgrade window is closed.
	FixedByWindow
	// FixedBySet is a package whose upgrades come from a PackageSet.
	FixedBySet
)

// Solution is the state of the whole cluster once the request is met.
type Solution struct {
	// Choices covers every installed package too, each after those in its After.
	Choices  []Choice
	Warnings []string
}

// Choice returns the choice for the package name.
func (s *Solution) Choice(name string) (Choice, bool) {
	for _, choice := range s.Choices {
		if choice.Name == name {
			return choice, true
		}
	}
	return Choice{}, false
}

// Choice is one package of a solution, with its edges.
type Choice struct {
	Candidate
	Variant string
	// Wanted marks a package that the request names in its own right.
	Wanted bool
	// Dependency marks a package that is there only for others.
	Dependency bool
	// Needs are the packages that meet its hard requirements, sorted.
	Needs []string
	// After are the packages that must be ready first: Needs and the optional ones that are present.
	// It never forms a cycle.
	After []string
	// RequiredBy are the hard requirements that this package meets, by the requirer's name.
	RequiredBy []Requirer
	// Passed are the values that its requirers pass, merged, by component.
	Passed map[string]json.RawMessage
	// Constraint is what to record on the Package.
	Constraint string
	// Alternatives are other packages that provide the capability that this new package was chosen for.
	Alternatives []string
	// HeldBack says why a wanted, new or moved package is below its newest version.
	HeldBack string
	// Broken says what was already wrong with an installed package that is left as it is.
	Broken string
}

// Requirer is a package together with one of its requirements.
type Requirer struct {
	Name        string
	Version     string
	Requirement Requirement
}
