package config

// Format is a word, or a map with that word as its type.
type Format struct {
	Type string `key:"type" enum:"json,connect-json,string,bytes,avro,json-schema,protobuf" doc:"The format."`
}

func (f *Format) setWord(word string) { f.Type = word }
