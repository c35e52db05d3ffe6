/** Return the index of the last element of `sortedValues` that is at most `value`, or 0. */
export function findFloorIndex(sortedValues, value) {
  let [low, high] = [0, sortedValues.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (sortedValues[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}
