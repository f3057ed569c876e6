package record

// Copies is the part of a Batch that holds changed copies of some records of another.
type Copies struct {
	source  Batch
	records []Record
	// places gives each record's index in source.
	places []int
}

// Begin takes over source, and gives its records.
func (c *Copies) Begin(source Batch) []Record {
	c.source = source
	return source.Records()
}

// Add appends a copy of r, which stands for the source's record at place. The copy is valid until the next Add.
func (c *Copies) Add(r *Record, place int) *Record {
	c.records, c.places = append(c.records, *r), append(c.places, place)
	return &c.records[len(c.records)-1]
}

// DropLast undoes an Add.
func (c *Copies) DropLast() {
	last := len(c.records) - 1
	c.records[last] = Record{}
	c.records, c.places = c.records[:last], c.places[:last]
}

// Records implements Batch.
func (c *Copies) Records() []Record { return c.records }

// PositionAfter implements Batch. It passes the records that were left out.
func (c *Copies) PositionAfter(n int) Position {
	if n < len(c.places) {
		return c.source.PositionAfter(c.places[n])
	}
	return c.source.PositionAfter(len(c.source.Records()))
}

// Release releases the source, and keeps its own memory for the next Begin.
func (c *Copies) Release() {
	c.source.Release()
	clear(c.records)
	*c = Copies{records: c.records[:0], places: c.places[:0]}
}

// AsRead gives the record as the source gave it, before any copy was made.
func (r *Record) AsRead() *Record {
	for r.Original != nil {
		r = r.Original
	}
	return r
}
