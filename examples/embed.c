/* Classifies two penguins with a generated header.
 *
 *     treegen build examples/penguins.csv --target species -o out
 *     cc -std=c99 -I out examples/embed.c -o out/embed -lm && out/embed
 */
#include <stdio.h>

#include "model.h"

static void classify(const char *island, double bill_length, double flipper_length)
{
    double row[MODEL_N_FEATURES], shares[MODEL_N_CLASSES];
    for (int i = 0; i < MODEL_N_FEATURES; i++)
        row[i] = NAN; /* What was not measured is missing. */
    row[MODEL_ISLAND] = model_encode(MODEL_ISLAND, island);
    row[MODEL_BILL_LENGTH_MM] = bill_length;
    row[MODEL_FLIPPER_LENGTH_MM] = flipper_length;

    const int species = model_predict(row);
    model_predict_proba(row, shares);
    printf("%s (%.0f%%)\n", model_label(species), 100 * shares[species]);
}

int main(void)
{
    classify("Torgersen", 39.1, 181);
    classify("Biscoe", 46.1, 211);
    return 0;
}
