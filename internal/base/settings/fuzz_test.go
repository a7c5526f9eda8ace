package settings

import "testing"

// FuzzCheck checks that what is stored for a setting reads back as itself.
func FuzzCheck(f *testing.F) {
	for _, s := range new(Defaults).List() {
		f.Add(s.Name, s.Value.String())
	}
	f.Add("History", "1.5 hours")
	f.Add("snapshot rate", "1,000 mb/s")
	f.Fuzz(func(t *testing.T, name, value string) {
		name, stored, err := Check(name, value)
		if err != nil {
			return
		}
		setting, err := new(Defaults.With(map[string]string{name: stored})).Find(name)
		if err != nil || setting.Value.String() != stored {
			t.Errorf("%s of %q is stored as %q, and read as %v (%v)", name, value, stored, setting.Value, err)
		}
	})
}
