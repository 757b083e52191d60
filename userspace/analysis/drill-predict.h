/* SPDX-License-Identifier: GPL-2.0-only */
/* Predicts the rest of a drill's path from the stacks below its first line. */
#ifndef LT_DRILL_PREDICT_H
#define LT_DRILL_PREDICT_H

#include "analysis/drill-path.h"

/*
 * Adds up to @most functions to the plan, each within the one before it, and the first
 * within the last level. It adds none if the stacks tell too little.
 */
void drill_predict(struct drill_path *path, u32 most);

#endif
