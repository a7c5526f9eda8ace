package settings

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

var offsetPattern = regexp.MustCompile(`^([-+])(\d+):(\d+)$`)

// parseZone returns a time zone as MySQL prints it.
func parseZone(zone string) (string, error) {
	if name := strings.ToUpper(zone); name == "SYSTEM" || name == "UTC" {
		return name, nil
	}
	parts := offsetPattern.FindStringSubmatch(zone)
	if parts == nil && strings.Contains(zone, "/") {
		return "", supported.Refusal("a named time zone other than UTC")
	}
	if parts == nil {
		return "", sqlerr.UnknownTimeZone.New(zone)
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi(parts[3])
	if hours > 14 || minutes > 59 || hours == 14 && (minutes > 0 || parts[1] == "-") {
		return "", sqlerr.UnknownTimeZone.New(zone)
	}
	if hours == 0 && minutes == 0 {
		return "+00:00", nil
	}
	return fmt.Sprintf("%s%02d:%02d", parts[1], hours, minutes), nil
}
