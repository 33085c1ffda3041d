// How tasklane is run. `tasklane setup pi` writes this file, and the others beside it.
export const program: string = "tasklane";
export const options: string[] = [];
export const serverOptions: string[] = [];
export const list: string | null = null;
