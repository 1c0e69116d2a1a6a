/** Whether this run is on the kernels that check their assertions. */
export const DEBUG_KERNELS = process.env.BLOOMERY_KERNELS === "debug";
