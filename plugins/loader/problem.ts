/** A line and a column count from 1. `file` is relative to the toolsets folder. */
export interface Place {
  file: string;
  line: number;
  column: number;
}

export interface PluginProblem extends Partial<Place> {
  message: string;
}
