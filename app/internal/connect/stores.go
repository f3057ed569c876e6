package connect

import "sluice/app/internal/draft"

// stores gives Java's names of the two stores, and the settings that they become.
var stores = [][2]string{{"truststore.", "trustStore"}, {"keystore.", "keyStore"}}

// storeKeys defines both stores under a prefix. file is what their key for the file is called.
func storeKeys(prefix, file string) (keys []Key) {
	for _, store := range stores {
		name := prefix + store[0]
		keys = append(keys, text(name+file, "The store's file.").or(""), password(name+"password", "Its password.").or(""), word(name+"type", "JKS,PKCS12", "Its type."))
	}
	return keys
}

// writeStores sets tls, and reports whether there was a store to set it to.
func (t *translation) writeStores(to draft.Section, v values, file string) (written bool) {
	for _, store := range stores {
		v := v.under(store[0])
		if v.text(file) == "" {
			continue
		}
		path, err := t.worker.Providers.Allow(v.text(file), t.trusted(v.key(file)))
		if err != nil {
			v.fail(file, "%v", err)
		}
		section := to.In("tls").In(store[1])
		section.Set("path", path, v.key(file))
		copyTo(section, "type", v, "type")
		copyTo(section, "password", v, "password")
		written = true
	}
	return written
}
