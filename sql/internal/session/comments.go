package session

import (
	"regexp"
	"strconv"
	"strings"
)

// version is the server's, as an executable comment names it.
const version = 80400

var executableComment = regexp.MustCompile(`^/\*(M?)!(\d{5,6})?`)

// expandComments replaces each comment of the form /*!40101 ... */ with its contents, or
// with an empty comment if it is for a later version or for MariaDB. The parser would run them all.
func expandComments(text string) string {
	if !strings.Contains(text, "/*!") && !strings.Contains(text, "/*M!") {
		return text
	}
	var (
		out  strings.Builder
		open bool
	)
	for text != "" {
		piece := text[:lexeme(text)]
		size := len(piece)
		switch {
		case open && strings.HasPrefix(text, "*/"):
			piece, size, open = " ", len("*/"), false
		case strings.HasPrefix(piece, "/*"):
			if head := executableComment.FindStringSubmatch(piece); head != nil {
				if wanted, _ := strconv.Atoi(head[2]); head[1] == "" && wanted <= version {
					piece, size, open = " ", len(head[0]), true
				} else {
					piece = "/**/"
				}
			}
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}

// lexeme returns the length of the quoted text or the comment that a text starts with, or else 1.
func lexeme(text string) int {
	through := func(from int, end string) int {
		if at := strings.Index(text[from:], end); at >= 0 {
			return from + at + len(end)
		}
		return len(text)
	}
	switch first := text[0]; {
	case first == '\'' || first == '"':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case first:
				return i + 1
			}
		}
		return len(text)
	case first == '`':
		return through(1, "`")
	case first == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' '):
		return through(1, "\n")
	case strings.HasPrefix(text, "/*"):
		return through(2, "*/")
	}
	return 1
}
