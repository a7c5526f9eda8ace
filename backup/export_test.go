package backup

// WithFileBytes sets the size at which a data file is full. At 1, each page gets its own.
func (o CreateOptions) WithFileBytes(n int64) CreateOptions {
	o.fileBytes = n
	return o
}
