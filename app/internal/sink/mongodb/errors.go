package mongodb

import (
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"sluice/app/internal/pipeline"
)

// The server's error codes that the sink acts on.
const (
	codeTimeLimit    = 50
	codeDuplicateKey = 11000
)

// documentFaults blame the document. Any other code may pass with time, so it is no bad record.
var documentFaults = []int{
	2,     // BadValue
	9,     // FailedToParse
	14,    // TypeMismatch
	15,    // Overflow
	28,    // PathNotViable
	40,    // ConflictingUpdateOperators
	52,    // DollarPrefixedFieldName
	53,    // InvalidIdField
	54,    // NotSingleValueField
	55,    // InvalidDBRef
	56,    // EmptyFieldName
	57,    // DottedFieldName
	61,    // ShardKeyNotFound
	66,    // ImmutableField
	121,   // DocumentValidationFailure
	171,   // CannotIndexParallelArrays
	10334, // BSONObjectTooLarge
	codeDuplicateKey,
	16755, // not a geometry, in a 2dsphere index
	16766, // an array, in a hashed index
	17261, // a language that is not a string, in a text index
	17262, // an unknown language, in a text index
	17419, // too large after the update
	17420, // too large to upsert
}

// remedies are for the codes that last until a person acts.
var remedies = []struct {
	codes  []int
	remedy string
}{
	{[]int{11, 18, 334}, "the login was refused; check username, password and the option authSource of uri"},
	{[]int{13}, "give username and password of a user with the role readWrite on the database"},
	{[]int{73, 13297}, "check the names of the database and the collection"},
	{[]int{79, 100}, "the deployment cannot meet the option w of uri; lower it"},
	{[]int{85, 86}, "an index of that name cannot find documents by their keys; make one that can, or set createIndex: false"},
	{[]int{40415}, "sluice needs MongoDB 5.0 or later"},
}

// explain sorts an error into a stop or an outage.
func explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[mongo.ServerError](err); ok {
		for _, r := range remedies {
			if slices.ContainsFunc(r.codes, refusal.HasErrorCode) {
				return pipeline.Stop(fmt.Errorf("MongoDB: %w; %s", err, r.remedy))
			}
		}
	}
	return fmt.Errorf("MongoDB: %w", err)
}

// failedStatement gives the statement at which an ordered write stopped, if all before it are acknowledged.
func failedStatement(err error) (mongo.WriteError, bool) {
	failure, ok := errors.AsType[mongo.WriteException](err)
	if !ok || failure.WriteConcernError != nil || len(failure.WriteErrors) == 0 {
		return mongo.WriteError{}, false
	}
	return failure.WriteErrors[0], true
}

// isLate reports whether the server gave up on a write that took too long to arrive or to run.
func isLate(err error) bool {
	refusal, ok := errors.AsType[mongo.ServerError](err)
	return ok && (refusal.HasErrorCode(codeTimeLimit) || refusal.HasErrorCodeWithMessage(codeConversionFailure, leaseOver))
}

// isRefused reports whether the server answered a whole command with an error.
func isRefused(err error) bool {
	refusal, ok := errors.AsType[mongo.CommandError](err)
	return ok && refusal.Code != 0
}
